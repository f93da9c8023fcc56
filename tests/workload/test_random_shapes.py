from collections import Counter

import pytest

from rkdiff.workload.random_shapes import family, log_uniform, network_layers
from rkdiff.workload.shape import Shape


@pytest.mark.parametrize("population", [network_layers, log_uniform])
def test_a_seed_fixes_the_shapes_and_a_longer_run_extends_them(population):
    assert population(50, 3) == population(80, 3)[:50]
    assert population(50, 3) != population(50, 4)


@pytest.mark.parametrize("population", [network_layers, log_uniform])
def test_every_name_reads_back(population):
    assert all(Shape.parse(str(shape)) == shape for shape in population(300, 0))


def test_network_layers_fill_their_stated_range():
    shapes = network_layers(1000, 0)
    assert 600 < max(shape.height for shape in shapes) <= 640
    assert all(shape.in_channels % 8 == shape.out_channels % 8 == 0 for shape in shapes)
    assert all(shape.out_width == -(-shape.width // shape.stride) for shape in shapes)
    assert {shape.kernel_height for shape in shapes} == set(range(1, 8))
    assert {shape.stride for shape in shapes} == {1, 2}
    assert set(Counter(map(family, shapes))) == {"depthwise", "pointwise", "spatial"}


def test_log_uniform_shapes_fill_their_stated_range():
    shapes = log_uniform(1000, 0)
    assert 950 < max(shape.in_channels for shape in shapes) <= 1024
    assert 200 < max(shape.width for shape in shapes) <= 224
    assert max(shape.multiply_adds for shape in shapes) < 2e9
    assert {shape.batch for shape in shapes} == {1, 2}
    assert len(Counter(map(family, shapes))) == 6
