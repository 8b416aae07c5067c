import pytest
from app import driving
from playwright.sync_api import expect
from support import lacking

expect.set_options(timeout=20_000)


@pytest.fixture(scope="session")
def storage(tmp_path_factory):
    """Where the server keeps its temporary files."""
    return tmp_path_factory.mktemp("server")


@pytest.fixture(scope="session")
def url(storage, tmp_path_factory):
    log = tmp_path_factory.mktemp("log") / "stderr.txt"
    with log.open("w") as errors, driving.served(storage, errors) as address:
        yield address
    assert "Traceback" not in log.read_text()
    assert not list(storage.iterdir())


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running, so it must not outlive the tests that use it."""
    if not driving.find_chromium():
        lacking("Chromium is not on PATH. Install it, or set BAYESIFT_CHROMIUM.")
    with driving.chromium() as launched:
        yield launched


@pytest.fixture
def arrive(browser, url):
    """Makes visitors. Whatever they did, their pages raised no error and asked nothing of another site."""
    visitors = []

    def make(**options):
        visitors.append(driving.Visitor(browser, url, **options))
        return visitors[-1]

    yield make
    for visitor in visitors:
        visitor.context.close()
    for visitor in visitors:
        assert visitor.errors == []
        assert [asked for asked in visitor.requests if not asked.startswith((url, "data:"))] == []


@pytest.fixture
def visitor(arrive):
    return arrive()
