import pytest

from rkdiff.execute.software import native


@pytest.fixture(params=["C", "numpy"])
def either_loops(request, monkeypatch):
    """Runs a test with the compiled loops, and again with those in numpy."""
    monkeypatch.setattr(native, "SMALL_WORK", -1)
    if request.param == "numpy":
        monkeypatch.setattr(native, "loops", lambda: None)
    elif native.loops() is None:
        pytest.skip("the loops in C cannot be built here")
