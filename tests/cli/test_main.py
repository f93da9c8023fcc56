import os
import pty
import subprocess
import sys

import pytest

from rkdiff.cli.main import COMMANDS

RKDIFF = [sys.executable, "-m", "rkdiff"]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(rkdiff, command):
    done = rkdiff(command, "--help")
    assert (done.status, f"rkdiff {command}" in done.out.partition("Example:")[2]) == (0, True)


@pytest.mark.parametrize(("typed", "offered"), [("rkdiff bl", "blame"), ("rkdiff diff --ht", "--html")])
def test_shell_completion(typed, offered):
    asked = {"_RKDIFF_COMPLETE": "complete_bash", "COMP_WORDS": typed, "COMP_CWORD": str(typed.count(" "))}
    assert subprocess.check_output(RKDIFF, env={**os.environ, **asked}, text=True).split() == [offered]


@pytest.mark.parametrize(("variables", "coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_a_terminal_gets_colour_unless_told_otherwise(variables, coloured):
    ours, theirs = pty.openpty()
    environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
    subprocess.run(
        [*RKDIFF, "diff", "c8_h5_w5_oc8_k1"], stdout=theirs, env={**environment, "TERM": "xterm", **variables}
    )
    shown = os.read(ours, 65536)
    os.close(ours), os.close(theirs)
    assert (b"Identical" in shown, b"\x1b[" in shown) == (True, coloured)


def test_a_reader_that_leaves_early_gets_no_traceback():
    with subprocess.Popen([*RKDIFF, "decode", "open:b300_c8_h5_w5_oc8_k1"], stdout=-1, stderr=-1) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_diff_loads_nothing_heavy():
    script = "import sys; from rkdiff.cli.main import run; run(['diff', 'c8_h5_w5_oc8_k1']); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert ("numpy" in loaded, loaded & {"pandas", "onnx", "ai_edge_litert", "pygdbmi", "pydantic", "pebble"}) == (
        True,
        set(),
    )


def test_a_missing_extra_is_named(tmp_path):
    script = "import sys; sys.modules['pandas'] = None; from rkdiff.cli.main import main; main()"
    done = subprocess.run([sys.executable, "-c", script, "sweep", "--random", "1"], capture_output=True, text=True)
    assert (done.returncode, done.stderr.endswith("pip install '.[sweep]'\n")) == (2, True)


def test_ctrl_c_while_a_command_is_imported_is_no_crash(rkdiff, monkeypatch):
    def interrupted(name):
        raise KeyboardInterrupt

    monkeypatch.setattr("rkdiff.cli.main.import_module", interrupted)
    done = rkdiff("lint", "absent")
    assert (done.status, done.out, done.err) == (130, "", "")


@pytest.mark.parametrize(
    "line", ["diff c8_h5_w5_oc8_k1", "diff c8_h5_w5_oc8_k1 --json", "inspect c8_h5_w5_oc8_k1 --markdown", "lint --help"]
)
def test_a_closed_pipe_is_not_a_difference(line):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*RKDIFF, *line.split()], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_full_disk_behind_stdout_is_trouble():
    with open("/dev/full", "w") as full:
        done = subprocess.run([*RKDIFF, "explain", "DATA_BANK"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.count("\n"), "No space left" in done.stderr) == (2, 1, True)


def test_an_ascii_terminal_shows_escapes_and_names_do_not_reorder_text():
    message = "W RKNN: Failed to config layer: 'Conv:\u5377\u202e' using 3Core fallback to single core"
    shown = {
        encoding: subprocess.check_output(
            [*RKDIFF, "explain", message], env={**os.environ, "PYTHONIOENCODING": encoding}
        )
        for encoding in ("ascii", "utf-8")
    }
    assert rb"Conv:\u5377\u202e" in shown["ascii"]
    assert "Conv:\u5377\\u202e".encode() in shown["utf-8"]


def test_a_home_that_cannot_be_written_works_or_is_named(rkdiff, tmp_path, monkeypatch):
    pytest.importorskip("pandas")
    (tmp_path / "shapes.txt").write_text("c8_h5_w5_oc8_k1")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "shapes.txt" / "cache"))
    assert rkdiff("sweep", tmp_path / "shapes.txt", "--html", tmp_path / "sweep.html").status == 0
    done = rkdiff("virtual", "--", "true")
    assert (done.status, "set XDG_CACHE_HOME" in done.err) == (2, True)
