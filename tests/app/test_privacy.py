"""Patient data stay on the machine, and with the visitor who brought them."""

import http.client
import time
from urllib.parse import urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect

import bayesift as bs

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


def test_visitors_share_nothing_and_files_end_with_the_visit(arrive, url, storage, tmp_path):
    data = bs.datasets.pima().rename(columns={"glu": "secret"})
    data.to_csv(tmp_path / "private.csv", index=False)
    with pd.ExcelWriter(tmp_path / "private.xlsx") as book:
        for sheet in ("one", "two"):
            data.head(50).to_excel(book, sheet_name=sheet, index=False)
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

    # Only a workbook outlasts its reading, so that another sheet can be chosen.
    assert not list(storage.glob("*/*.csv"))
    earlier = set(storage.glob("*/*.xlsx"))
    first.upload(tmp_path / "private.xlsx", "private.xlsx, sheet one")
    (copy,) = set(storage.glob("*/*.xlsx")) - earlier
    first.page.close()
    deadline = time.monotonic() + 40
    while copy.parent.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not copy.parent.exists()
    assert first.context.request.get(link).status == 404
