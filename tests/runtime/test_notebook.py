"""The library in a real Jupyter kernel that has no ipywidgets."""

import re
import urllib.request

import pytest
from jupyter_client.manager import start_new_kernel

SETUP = """
import sys, time
sys.modules["ipywidgets"] = None
import bayesift as bs
pbc = bs.datasets.pbc()
"""


@pytest.fixture(scope="module")
def notebook():
    manager, client = start_new_kernel()
    try:
        run(client, SETUP)
        yield manager, client
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def run(client, cell, watch=lambda message: None):
    """Runs a cell and returns what it sent to the page."""
    messages = []

    def keep(message):
        if message["msg_type"] not in ("status", "execute_input"):
            messages.append(message)
            watch(message)

    reply = client.execute_interactive(cell, output_hook=keep, timeout=300)["content"]
    assert reply["status"] == "ok", "\n".join(reply["traceback"])
    return messages


def test_progress_is_one_output_that_is_redrawn_and_then_cleared(notebook):
    _, client = notebook
    fit = 'fit = bs.cox(pbc, time="time", event="death", terms=["age", "bili", "edema"], search="gibbs")'
    run(client, fit)
    opened, *redrawn, cleared = run(client, f"bs.runtime.progress._DELAY = 0\n{fit}")
    assert opened["msg_type"] == "display_data"
    assert {message["msg_type"] for message in [*redrawn, cleared]} == {"update_display_data"}
    assert "<progress" in redrawn[0]["content"]["data"]["text/html"]
    assert cleared["content"]["data"] == {"text/plain": ""}
    (shown,) = run(client, "bs.runtime.progress._DELAY = 60\nfit")
    assert "<table" in shown["content"]["data"]["text/html"]


def test_the_app_serves_until_the_cell_is_interrupted(notebook):
    manager, client = notebook
    pages = []

    def visit(message):
        if address := re.search(r"http://127\.0\.0\.1:\d+/", message["content"].get("text", "")):
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(address[0], timeout=60) as page:
                pages.append(page.read().decode())
            manager.interrupt_kernel()

    run(client, "import bayesift.app\nbayesift.app.serve(port=0, browser=False)", visit)
    assert len(pages) == 1 and "bayesift" in pages[0]
    assert run(client, "len(pbc)")[-1]["content"]["data"]["text/plain"] == "312"
