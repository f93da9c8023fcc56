"""The error of each table activation, measured on the vendor's stream."""

import numpy as np
import pytest

pytest.importorskip("onnx")
pytest.importorskip("onnxruntime")

from rkdiff.capture.vendor.compile import compile_model
from rkdiff.network.onnx.tables import ACTIVATIONS
from tests.support.networks import Graph, cpu_session, results
from tests.support.small_models import gelu, normal

pytestmark = pytest.mark.usefixtures("vendor")
CURVES = {
    "Swish": Graph.swish,
    "Gelu": gelu,
    "Mish": lambda graph, x: graph.node("Mul", x, graph.node("Tanh", graph.node("Softplus", x))),
    "HardSwish": lambda graph, x: graph.node("Mul", x, graph.node("HardSigmoid", x, alpha=1 / 6)),
}


@pytest.mark.parametrize("table", [each for each in ACTIVATIONS if not each.recurrent], ids=lambda table: table.name)
def test_the_stated_error_bounds_the_table_and_is_not_far_above_it(table):
    graph = Graph(input=(1, 16, 32, 32))
    model = graph.finish(CURVES.get(table.name, lambda graph, x: graph.node(table.name, x))(graph, "input"))
    inputs = {"input": np.linspace(-16, 16, 16384).astype(np.float16).astype(np.float32).reshape(1, 16, 32, 32)}
    (expected,), (actual,) = cpu_session(model).run(None, inputs), results(compile_model(model), model, inputs)
    stated, rounding = table.absolute + table.relative * np.abs(expected), 2.0**-10 * np.abs(expected)
    assert ((np.abs(actual - expected) - rounding) / stated).max() <= 1
    assert (np.abs(actual - expected) / stated).max() > 0.5


@pytest.mark.parametrize("name", ["Swish", "Gelu"])
def test_a_tables_error_is_an_approximation_that_names_the_table(report, name):
    graph = Graph(input=(1, 16, 8, 8))
    shifted = graph.conv("input", 16, 16, learned=(graph.weights(16, 16, 1, 1, gain=0.2), np.linspace(-7, -1, 16)))
    np.save("x.npy", normal(1, 16, 8, 8))
    found = report("layers", graph.finish(CURVES[name](graph, shifted)), "--input", "x.npy")
    (layer,) = found["layers"]
    assert (found["status"], found["worst_defect"], layer["verdict"]) == (0, None, "approximation")
    assert f"reads {name} from a table, which is known to be off by up to 0.0" in layer["reason"]
