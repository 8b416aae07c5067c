"""Where the app listens, whom it answers, and how much it takes in."""

import asyncio
import socket
import subprocess
import sys

import pytest
from starlette.exceptions import HTTPException
from starlette.requests import Request

import bayesift as bs
from bayesift.app import create_app, hosting
from bayesift.app.transfer import Transfers


def test_it_listens_on_loopback_only(monkeypatch):
    addresses = []
    monkeypatch.setattr("uvicorn.Server.run", lambda _, sockets: addresses.extend(s.getsockname()[0] for s in sockets))
    monkeypatch.setattr("signal.signal", lambda *_: None)
    hosting.serve(port=0, browser=False)
    assert addresses == ["127.0.0.1"]


def test_a_port_in_use_gets_a_message():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        command = [sys.executable, "-m", "bayesift", "app", "--no-browser", "--port", str(taken.getsockname()[1])]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert "--port" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(("host", "expected"), [("stats.example", 200), ("Stats.Example:443", 200), ("localhost", 403)])
def test_a_hosted_app_answers_only_to_its_names(host, expected):
    sent = []

    async def send(message):
        sent.append(message)

    headers = [(b"host", host.encode()), (b"origin", f"https://{host}".encode())]
    scope = {"type": "http", "method": "GET", "path": "/", "query_string": b"", "headers": headers}
    asyncio.run(create_app(["stats.example"])(scope, None, send))
    assert sent[0]["status"] == expected
    assert b"default-src 'self'" in dict(sent[0]["headers"])[b"content-security-policy"]


@pytest.mark.parametrize("hosts", [[], "*", "https://stats.example", "stats.example:8000"])
def test_hosts_must_be_named(hosts):
    with pytest.raises(bs.InputError, match="allowed_hosts"):
        create_app(hosts)


def test_an_upload_is_cut_off_at_the_limit_even_without_a_declared_length():
    transfers = Transfers(megabytes=0.001)
    scope = {"type": "http", "headers": [], "query_string": b"name=../a.csv"}
    files = transfers.open(Request(scope))
    scope["path_params"] = {"token": files.token, "name": "data"}

    def upload(chunks):
        messages = iter([{"body": b"x" * 100, "more_body": True}] * chunks + [{}])

        async def receive():
            return {"type": "http.request", **next(messages)}

        asyncio.run(transfers.upload(Request(scope, receive)))

    upload(9)
    upload(10)
    with pytest.raises(HTTPException, match="413"):
        upload(11)
    assert [file.stat().st_size for file in files.folder.iterdir()] == [1000]
    assert files.uploads["data"].name == "a.csv"
    transfers.close(files)
