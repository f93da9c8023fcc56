"""The page of `layers`, in a real browser."""

from dataclasses import replace

import numpy as np
import pytest

from rkdiff.network.results import Clue, Fault, Layer, LayersReport, TaskListing
from rkdiff.numerics.deviation import measure
from rkdiff.numerics.verdicts import Judgement
from rkdiff.report.layers import print_layers
from rkdiff.report.layers_page import write_layers_page

HOSTILE = '<img src=x onerror="throw 1">[bold]\x1b[2J'


def off_by(steps):
    return measure(np.array([steps, 0, 0, -1.0]) + 50, np.full(4, 50.0), 1)


def layer(number, added=1, inherited=1, **changes):
    name = f"conv{number}"
    fine = Layer(name, "Conv", (name,), name, (4,), "int8", 1, "npu", "software NPU", Judgement("rounding", "fine"))
    return replace(fine, added=added and off_by(added), inherited=off_by(inherited), **changes)


def report_of(*layers):
    return LayersReport("software NPU", "onnxruntime", "int8", layers, model="m.onnx", inputs="x.npy")


@pytest.fixture
def show(open_page, tmp_path):
    def call(report, **options):
        write_layers_page(tmp_path / "layers.html", report)
        return open_page(tmp_path / "layers.html", **options)

    return call


def broken_at_two():
    defect = {
        "judgement": Judgement("defect", "far off"),
        "tasks": (7,),
        "clues": (Clue("model", "CNA_CONV_CON3.CONV_X_STRIDE", (7,), "should be 50"),),
        "listings": (TaskListing(7, {"CNA_CONV_CON3.CONV_X_STRIDE": 2, "CNA_CONV_CON3.CONV_Y_STRIDE": 1}),),
    }
    return report_of(layer(0), layer(1, 1, 2), layer(2, 16, 16, **defect), layer(3, 1, 20))


def test_bars_and_points_are_drawn_to_the_scale_of_the_axis(show):
    plot = show(broken_at_two()).locator("svg.growth").first
    bars, points = (
        [shape.bounding_box() for shape in plot.locator(selector).all()] for selector in ("rect.added", "circle")
    )
    step, floor = bars[0]["height"], bars[0]["y"] + bars[0]["height"]
    assert [bar["height"] / step for bar in bars] == pytest.approx([1, 1, 16, 1], rel=0.02)
    heights = [(floor - point["y"] - point["height"] / 2) / step for point in points]
    assert heights == pytest.approx([1, 2, 16, 20], rel=0.02)
    assert (floor - plot.locator("line.grid").last.bounding_box()["y"]) / step == pytest.approx(20, rel=0.02)
    assert plot.locator('text[text-anchor="end"]').all_text_contents() == ["0", "5", "10", "15", "20"]


def test_a_huge_defect_turns_the_plot_logarithmic_so_that_rounding_stays_visible(show):
    page = show(report_of(layer(0, 2, 2), layer(1, 2, 3), layer(2, 5000, 5000), layer(3, 2, 5000)))
    assert "logarithmic" in page.locator(".card h3").first.text_content()
    assert page.locator("rect.added").first.bounding_box()["height"] > 5


def test_a_column_leads_to_its_histograms_and_a_clue_to_its_task(show):
    page = show(broken_at_two())
    assert page.locator("h1").text_content() == "First defect: conv2 (Conv)"
    histogram = page.locator("#layer-1 .histogram").last
    assert not histogram.is_visible()
    page.locator("svg.growth a").nth(1).click()
    assert [bar.get_attribute("title") for bar in histogram.locator("div").all()] == [
        "-2: 0", "-1: 1", "0: 2", "+1: 0", "+2: 1",
    ]  # fmt: skip
    assert histogram.is_visible()
    page.locator(".clues a").click()
    assert page.locator("mark:visible").all_text_contents() == ["CNA_CONV_CON3.CONV_X_STRIDE = 2"]


def test_layers_can_be_filtered(show):
    page = show(broken_at_two())
    page.check("#only")
    assert page.locator(".layer:visible .name").all_text_contents() == ["conv2"]
    page.uncheck("#only")
    page.fill("#search", "conv3")
    assert page.locator(".layer:visible .name").all_text_contents() == ["conv3"]


def test_the_plot_follows_the_theme_and_fits_a_phone(show):
    fills = set()
    for scheme in ("light", "dark"):
        page = show(broken_at_two(), color_scheme=scheme, viewport={"width": 380, "height": 700})
        fills.add(page.locator("a.bad rect.added").first.evaluate("bar => getComputedStyle(bar).fill"))
        fills.add(page.locator("a.good rect.added").first.evaluate("bar => getComputedStyle(bar).fill"))
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
    assert len(fills) == 4


def test_names_and_logs_stay_text(show, capsys):
    fault = Fault("SIGSEGV", "invoke", log=(HOSTILE,), backtrace=(HOSTILE,))
    crashed = layer(0, None, name=HOSTILE, type=HOSTILE, judgement=Judgement("defect", HOSTILE), fault=fault)
    report = replace(report_of(crashed), model=HOSTILE)
    page = show(report)
    shown = HOSTILE.replace("\x1b", "\\x1b")
    assert (page.locator("img").count(), page.locator("pre").all_text_contents()) == (0, [shown] * 2)
    print_layers(report)
    out = capsys.readouterr().out
    assert "[bold]\\x1b[2J" in out
    assert "\x1b" not in out
