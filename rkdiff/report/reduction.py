"""`reduce` on the terminal."""

from __future__ import annotations

from pathlib import Path

from rkdiff.network.reduce import Reduction
from rkdiff.report.console import console
from rkdiff.report.layers import print_finding, print_lines
from rkdiff.report.prose import print_paragraph
from rkdiff.util.phrases import counted


def print_reduction(reduction: Reduction, model: Path, inputs: Path, aim: str | None = None) -> None:
    out, symptom = console(), reduction.symptom
    if symptom is None:
        passing = f"The layer of {aim} has no finding" if aim else "The model does not fail"
        print_paragraph(out, f"{passing}, so there is nothing to reduce.")
        return
    sizes = f"{len(reduction.nodes)} of {counted(reduction.nodes_before, 'node')}"
    print_paragraph(out, f"Reduced to {sizes} in {counted(reduction.checks, 'check')}:")
    for node in reduction.nodes:
        print_paragraph(out, f"({node.type})", f"  {node.name}", "bold")
    out.print()
    if symptom.layer:
        print_finding(out, symptom.layer)
    else:
        print_paragraph(out, symptom.detail, f"{symptom.produced_by}:", "bold red")
        print_lines(out, "output", symptom.log)
    out.print()
    print_paragraph(out, f"Wrote {model}, and its inputs to {inputs}.")
