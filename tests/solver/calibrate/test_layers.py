import numpy as np
import pytest

from quantsat.ir.formats import onnx
from quantsat.solver.calibrate.observers import RangeObserver
from quantsat.solver.read.weights import find_constants
from tests.onnx_models import Builder, session


@pytest.mark.parametrize(
    ("filters", "attributes"),
    [
        ((6, 4, 3, 2), {"pads": [1, 0, 2, 1], "strides": [2, 1]}),
        ((6, 2, 3, 3), {"group": 2, "dilations": [2, 1]}),
        ((4, 1, 4), {"group": 4, "auto_pad": "SAME_LOWER", "strides": [2]}),
        ((3, 4, 2, 2, 2), {"auto_pad": "SAME_UPPER"}),
    ],
)
def test_rows_times_the_matrix_are_the_convolution(tmp_path, filters, attributes):
    b = Builder()
    b.output(b.Conv(b.input(2, 4, *[7] * (len(filters) - 2)), b.filters(*filters), **attributes))
    (weight,) = find_constants(onnx.read(b.save(tmp_path)), is_measured=True).weights.values()
    feed = b.feed()
    rows = weight.layer.rows(*feed.values(), 10**6, np.random.default_rng(0))
    products = np.concatenate(rows @ weight.matrix().swapaxes(1, 2), axis=1)
    expected = np.moveaxis(session(b.model).run(None, feed)[0], 1, -1)
    np.testing.assert_allclose(products, expected.reshape(products.shape), atol=1e-5)


def test_the_chosen_range_has_less_error_than_the_full_one():
    values = np.random.default_rng(0).laplace(size=2_000_000).astype(np.float32)
    extremes = RangeObserver()
    for batch in np.split(values, 20):
        extremes.add(batch)

    def error(low, high):
        step = (high - low) / 255
        return np.square(np.rint(values.clip(low, high) / step) * step - values).mean()

    assert error(*extremes.range(8)) < 0.95 * error(values.min(), values.max())
    assert extremes.range(16).high > values.max()


def test_a_tensor_that_is_not_finite_has_no_range():
    extremes = RangeObserver()
    extremes.add(np.array([1, -np.inf], np.float32))
    assert extremes.range(8) is None
