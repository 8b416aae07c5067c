"""Patient data stay on the machine, and with the visitor who brought them."""

import asyncio
import http.client
import socket
import subprocess
import sys
import time
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect
from starlette.exceptions import HTTPException
from starlette.requests import Request

import bayesift as bs
from bayesift.app import create_app, hosting
from bayesift.app.transfer import Desk

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "YmF5ZXNpZnQgdGVzdGluZw==",
}


def status(url, path="/", method="GET", **headers):
    """Always asks the test's own server, whatever the headers say."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    try:
        connection.request(method, path, headers=headers)
        return connection.getresponse().status
    finally:
        connection.close()


@pytest.mark.parametrize(("path", "extra", "welcome"), [("/", {}, 200), ("/websocket/", UPGRADE, 101)])
def test_foreign_hosts_and_origins_are_refused(url, path, extra, welcome):
    port = urlsplit(url).port
    assert status(url, path, Origin=url.rstrip("/"), **extra) == welcome
    assert status(url, path, Host=f"localhost:{port}", Origin=f"http://localhost:{port}", **extra) == welcome
    for host in ("other.example", f"localhost.other.example:{port}", f"other.example@localhost:{port}"):
        assert status(url, path, Host=host, Origin=f"http://{host}", **extra) == 403
    for origin in ("http://other.example", "null", f"http://127.0.0.1:{port + 1}"):
        assert status(url, path, Origin=origin, **extra) == 403


def test_it_listens_on_loopback_only(monkeypatch):
    addresses = []
    monkeypatch.setattr("uvicorn.Server.run", lambda _, sockets: addresses.extend(s.getsockname()[0] for s in sockets))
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
    desk = Desk(megabytes=0.001)
    scope = {"type": "http", "headers": [], "query_string": b"name=../a.csv"}
    locker = desk.open(Request(scope))
    scope["path_params"] = {"token": locker.token, "name": "data"}

    def upload(chunks):
        messages = iter([{"body": b"x" * 100, "more_body": True}] * chunks + [{}])

        async def receive():
            return {"type": "http.request", **next(messages)}

        asyncio.run(desk.upload(Request(scope, receive)))

    upload(9)
    upload(10)
    with pytest.raises(HTTPException, match="413"):
        upload(11)
    assert [file.stat().st_size for file in locker.folder.iterdir()] == [1000]
    assert locker.uploads["data"].name == "a.csv"
    desk.close(locker)


def test_visitors_share_nothing_and_files_end_with_the_visit(arrive, url, storage, tmp_path):
    bs.datasets.pima().rename(columns={"glu": "secret"}).to_csv(tmp_path / "private.csv", index=False)
    first, second = arrive(), arrive()
    first.upload(tmp_path / "private.csv")
    first.run()
    first.step("Download")
    link = url + first.page.get_by_role("link", name="Python code").get_attribute("href")
    assert "private.csv" in first.context.request.get(link).text()
    assert second.context.request.get(link).status == 404

    for step in ("Set up", "Results", "Predict", "Download"):
        second.step(step)
        expect(second.page.locator(".tab-pane.active .empty")).to_be_visible()
    assert "secret" not in second.page.content() and "private" not in second.page.content()

    cookie = "{name}={value}".format(**first.context.cookies()[0])
    slot, huge = urlsplit(link).path.replace("analysis.py", "data"), {"Content-Length": str(10**9)}
    assert status(url, slot, "POST", Cookie=cookie, **huge) == 413
    assert status(url, slot, "POST", **huge) == 404

    def copies():
        return [file for file in storage.glob("*/*.csv") if b"secret" in file.read_bytes()]

    (copy,) = copies()
    first.page.close()
    deadline = time.monotonic() + 20
    while copy.parent.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not copy.parent.exists()
    assert first.context.request.get(link).status == 404
