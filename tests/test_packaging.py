"""The wheel holds all that rkdiff needs away from its checkout."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


def test_the_headline_command_works_from_a_wheel(tmp_path):
    pytest.importorskip("hatchling")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    sources = {path.relative_to(ROOT) for path in (ROOT / "rkdiff").rglob("*.*") if path.suffix != ".pyc"}
    assert [path for path in sources if not (tmp_path / "site" / path).exists()] == []

    script = "import rkdiff.util.paths as p; print(p.shipped('traces')); from rkdiff.cli.main import main; main()"
    arguments = "diff", "conv2d_cc_b1_c3_h224_w224_oc32_wic3_k3x3_g1", "--html", "report.html"
    away = {**os.environ, "PYTHONPATH": str(tmp_path / "site"), "XDG_DATA_HOME": str(tmp_path)}
    output = subprocess.check_output([sys.executable, "-c", script, *arguments], cwd=tmp_path, env=away, text=True)
    assert output.startswith(f"{tmp_path}/site/rkdiff/data/traces\nIdentical")
    assert (tmp_path / "report.html").exists()
