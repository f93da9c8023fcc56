import errno
import os

import pytest

from rkdiff.errors import RkdiffError
from rkdiff.util.files import naming, read_bytes, write_atomically


def test_a_full_disk_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    path = tmp_path / "report.html"
    path.write_text("old")

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(RkdiffError, match=r"report\.html: No space left"):
        write_atomically(path, "new")
    assert [(entry.name, entry.read_text()) for entry in tmp_path.iterdir()] == [("report.html", "old")]


def test_a_link_and_its_mode_survive_a_write(tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    write_atomically(tmp_path / "link", "new")
    assert (tmp_path / "link").is_symlink()
    assert ((tmp_path / "real").read_text(), (tmp_path / "real").stat().st_mode & 0o777) == ("new", 0o600)


def test_a_file_past_its_limit_is_not_read(tmp_path):
    (tmp_path / "large").write_bytes(bytes(11))
    with pytest.raises(RkdiffError, match="large: the size in bytes is 11; the limit is 10"):
        read_bytes(tmp_path / "large", 10)


def test_a_refused_file_elsewhere_is_named_too():
    for refused, shown in ("/home/a/.cache/x", "model: /home/a/.cache/x: Read-only"), ("model", "model: Read-only"):
        with pytest.raises(RkdiffError, match=f"^{shown}"), naming("model"):
            raise OSError(errno.EROFS, os.strerror(errno.EROFS), refused)
