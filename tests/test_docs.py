"""The manual's commands do what its pages say, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted((ROOT / "docs").glob("*.md"))
BLOCK = re.compile(r"(<!-- not run: .+ -->\n)?```(sh|text)\n((?s:.*?))```")
EXPECTED_STATUS = re.compile(r"(?m)^(.*\S) +# exit (\d+)$")
BLOCK_END = "=== end of block ==="
# Phrases that a page quotes in its sentences.
QUOTED_IN_PROSE = {
    "convolutions": (
        "only channels 0-15 are right",
        "SURF_ADD 104 156",
        "FEATURE_GRAINS 12 3",
        "Risky on hardware",
        "Identical.",
    )
}


def examples_of(page):
    """Each `sh` block that runs, with the `text` blocks after it, which quote its output."""
    examples, quotes = [], []
    for not_run, language, content in BLOCK.findall(page.read_text()):
        if language == "sh":
            quotes = []
            if not not_run:
                examples.append((content, quotes))
        elif not not_run:
            quotes.append(content)
    return examples


def outputs_of(blocks, folder):
    """Runs the blocks as one script. A command must exit with 0, or with N if its line ends in `# exit N`."""
    check = r'status=0; { \1; } || status=$?; [ $status = \2 ] || { echo "exit $status, not \2" >&2; false; }'
    script = "set -e -o pipefail\ntrap 'echo \"failed: $BASH_COMMAND\" >&2' ERR\n"
    for block in blocks:
        script += f"{{\n{EXPECTED_STATUS.sub(check, block)}}} 2>&1\necho {BLOCK_END}\n"
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path}
    done = subprocess.run(["bash", "-c", script], cwd=folder, env=environment, capture_output=True, text=True)
    lacking = r"rkdiff: .*(this needs|is not installed|was not found).*|No module named '(onnx|ai_edge|ethosu|PIL).*"
    if done.returncode and (lack := re.search(lacking, done.stdout)):
        pytest.skip(lack[0])
    assert (done.returncode, "Traceback" in done.stdout) == (0, False), done.stdout[-3000:] + done.stderr
    return done.stdout.split(BLOCK_END)[:-1]


def is_quoted(quote, output):
    """Line breaks, spacing and the length of rules do not count, and `...` stands for any text."""

    def plain(text):
        return re.sub("─+", "─", " ".join(text.split()))

    return re.search(".*".join(re.escape(plain(part)) for part in quote.split("...")), plain(output)) is not None


@pytest.mark.parametrize("page", [page for page in PAGES if examples_of(page)], ids=lambda page: page.stem)
def test_the_commands_give_the_status_and_output_that_the_page_shows(page, tmp_path):
    blocks, quotes = zip(*examples_of(page), strict=True)
    outputs = outputs_of(blocks, tmp_path)
    for output, own_quotes in zip(outputs, quotes, strict=True):
        for quote in own_quotes:
            assert is_quoted(quote, output), f"The page shows:\n{quote}\nThe commands print:\n{output}"
    assert [phrase for phrase in QUOTED_IN_PROSE.get(page.stem, ()) if not is_quoted(phrase, "".join(outputs))] == []


@pytest.mark.parametrize("block", ["false\n", "true  # exit 1\n", "sh -c 'exit 2'  # exit 1\n", "false | cat\n"])
def test_another_exit_status_fails_a_page(block, tmp_path):
    with pytest.raises(AssertionError):
        outputs_of([block + "true\n"], tmp_path)


def test_a_quote_must_be_in_the_output_in_order():
    assert is_quoted("one\n...\nthree", "one two\n  three")
    assert not is_quoted("three ... one", "one two three")


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.stem)
def test_links_lead_to_a_page_and_a_heading(page):
    broken = []
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        headings = re.findall(r"(?m)^#+ (.*)", path.read_text()) if anchor and path.exists() else []
        anchors = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
        broken += [f"{target}#{anchor}"] * (not path.exists() or bool(anchor and anchor not in anchors))
    assert broken == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES if f"(docs/{page.name})" not in readme] == []
