import json

import pytest

from rkdiff.capture.vendor import process


@pytest.fixture
def report(rkdiff, tmp_path, monkeypatch):
    """Runs `layers` or `reduce` on a model's bytes. Gives its JSON, with the exit status under `status`."""
    monkeypatch.chdir(tmp_path)
    # The command frees the compiler's memory after each build, and starting it again takes a second.
    monkeypatch.setattr(process, "release_compilers", lambda: None)

    def call(command, model, *arguments):
        (tmp_path / "model").write_bytes(model)
        status, out, err = rkdiff(command, "model", "--json", *arguments)
        assert out, err
        return {**json.loads(out), "status": status}

    return call
