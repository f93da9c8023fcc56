import os
import shutil

import pytest

from rkdiff.hardware import rules_ng, shipped_schemas
from rkdiff.util import paths

FIELD = "CNA_DMA_CON1.LINE_STRIDE"
read = shipped_schemas._read_shipped.__wrapped__


@pytest.fixture
def parsed(tmp_path, monkeypatch):
    """The files that are parsed, with an empty cache and a copy of the schemas."""
    files, parse = [], rules_ng.read_schema
    shutil.copytree(paths.shipped("schemas"), tmp_path / "schemas")
    monkeypatch.setattr(paths, "shipped", lambda folder: tmp_path / folder)
    monkeypatch.setattr(rules_ng, "read_schema", lambda file, chip: files.append(file) or parse(file, chip))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return files


def test_a_schema_is_parsed_again_only_after_its_file_changes(parsed):
    first, second = read("rk3588"), read("rk3588")
    assert (len(parsed), second.field(FIELD).doc, list(second.fields)) == (
        1,
        first.field(FIELD).doc,
        list(first.fields),
    )
    os.utime(parsed[0], (1, 1))
    read("rk3588")
    assert len(parsed) == 2


def test_a_damaged_or_unwritable_cache_is_passed_over(parsed, tmp_path, monkeypatch):
    doc = read("rk3588").field(FIELD).doc
    (kept,) = (tmp_path / "cache").rglob("*.pickle")
    kept.write_bytes(kept.read_bytes().replace(doc.encode(), doc.upper().encode()))
    assert (read("rk3588").field(FIELD).doc, len(parsed)) == (doc, 2)
    monkeypatch.setenv("XDG_CACHE_HOME", str(kept))
    assert read("rk3588").field(FIELD).doc == doc
