"""Fixtures for what a user's machine may lack. They skip there; in CI a skip fails."""

import os
import shutil
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from rkdiff.cli.main import run

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
NO_SHARED_DATA = "the reference inputs in ../shared/data are absent"


class Finished(NamedTuple):
    status: int
    out: str
    err: str


def pytest_collection_modifyitems(config, items):
    if "opt_in" not in config.option.markexpr:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("opt_in")])
        items[:] = [item for item in items if not item.get_closest_marker("opt_in")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    # CI can install everything but the reference inputs, which a contributor may not have.
    excused = NO_SHARED_DATA in str(report.longrepr) and not SHARED_DATA.parent.exists()
    if report.skipped and os.environ.get("RKDIFF_NO_SKIPS") and not excused:
        report.outcome = "failed"
        report.longrepr = f"skipped, which CI does not allow: {report.longrepr}"
    return report


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("COLUMNS", "80")
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of real inputs."""
    if not SHARED_DATA.is_dir():
        pytest.skip(NO_SHARED_DATA)
    return SHARED_DATA


@pytest.fixture(scope="session")
def toolkit():
    """`toolkit("2.3.0")` skips unless that release of the vendor's compiler is installed."""
    from rkdiff.capture.vendor.environment import is_installed

    def require(version):
        if not is_installed(version):
            pytest.skip(f"toolkit {version} is absent: run `rkdiff vendor install {version}`")

    return require


@pytest.fixture(scope="session")
def vendor(toolkit):
    """Skips unless the default vendor compiler is installed."""
    from rkdiff.capture.vendor.environment import DEFAULT_VERSION

    toolkit(DEFAULT_VERSION)


@pytest.fixture(scope="session")
def program():
    """`program("gdb")` gives a program's path or skips."""

    def find(name):
        return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip(f"{name} is not installed")

    return find


@pytest.fixture
def rkdiff(capfd):
    """Runs a command line in this process."""

    def call(*arguments):
        capfd.readouterr()
        status = run([str(argument) for argument in arguments])
        return Finished(status, *capfd.readouterr())

    return call


@pytest.fixture(scope="module")
def browser(program):
    chromium = program("chromium")
    playwright = pytest.importorskip("playwright.sync_api")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])


@pytest.fixture
def open_page(browser):
    """Opens an HTML file. A script error or a request for anything but that file fails the test."""
    problems, pages = [], []

    def open_file(path, **options):
        page = browser.new_page(**options)
        pages.append(page)
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on(
            "request", lambda request: request.url.startswith(("data:", path.as_uri())) or problems.append(request.url)
        )
        page.goto(path.as_uri())
        return page

    yield open_file
    for page in pages:
        page.close()
    assert problems == []
