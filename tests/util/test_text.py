import pytest

from rkdiff.util.text import clean_text

CLEAN = "[0x2a60] lsb 02010000001b1040\n\n1 3 224 224 32 3 3 3\n  c8_h4_w4_oc8_k1 # a > b\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\r\r\n"])
def test_encodings_and_line_ends(encoding, line_end):
    assert clean_text(CLEAN.replace("\n", line_end).encode(encoding)) == CLEAN


@pytest.mark.parametrize(
    "margin",
    [
        "> ",
        "> > ",
        "\x1b[1;32m",
        "\x1b]0;title\x07\x1b(B",
        "[10:15:45] ",
        "[10:15:45.123] ",
        "[   12.345678] ",
        "[Fri Dec 25 10:15:45 2026] ",
        "2026-12-25T10:15:45.1234567Z ",
        "2026-12-25 10:15:45,123 ",
        "Dec  5 10:15:45 ",
        "12-25 10:15:45.123 ",
        "> [2026-12-25 10:15:45] \x1b[0m",
    ],
)
def test_margins(margin):
    assert clean_text("".join(margin + line for line in CLEAN.splitlines(True)).encode()) == CLEAN


@pytest.mark.parametrize("fence", ["```", "```text", "~~~", "> ```c"])
def test_a_fence_leaves_an_empty_line(fence):
    assert clean_text(f"{fence}\n{CLEAN}```".encode()) == f"\n{CLEAN}"


def test_web_spaces_and_bad_bytes():
    assert clean_text("a\u00a0b\u200b ".encode() + b"\xff") == "a b \ufffd"
