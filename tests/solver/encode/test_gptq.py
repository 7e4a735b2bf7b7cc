import numpy as np
import pytest

from quantsat.solver.calibrate.hessian import factorize
from quantsat.solver.calibrate.observers import MomentObserver
from quantsat.solver.encode.gptq import gptq
from quantsat.solver.encode.scales import as_stored, choose_grids, rounding_error
from quantsat.solver.targets import Format


def correlated_rows(random, groups, count, fan_in):
    mixing = random.normal(size=(groups, fan_in, fan_in)) / (1 + np.arange(fan_in))[:, None]
    return (random.normal(size=(groups, count, fan_in)) @ mixing + 0.3).astype(np.float32)


def hessian_of(rows, parts=1):
    moments = MomentObserver(len(rows), rows.shape[2], parts)
    for batch in np.array_split(rows, 7, axis=1):
        moments.add(batch)
    return factorize(moments.moments(), centred=False)


@pytest.mark.parametrize(("groups", "fan_in", "parts"), [(1, 150, 1), (1, 150, 2), (6, 9, 1)])
def test_compensation_lowers_the_error_on_unseen_rows(groups, fan_in, parts):
    random = np.random.default_rng(0)
    seen, unseen = np.split(correlated_rows(random, groups, 4000, fan_in), 2, axis=1)
    weights = random.normal(size=(groups, 20, fan_in)).astype(np.float32)
    steps = np.full_like(weights, 0.05)
    integers, mean_errors = gptq(weights, steps, (-127, 127), hessian_of(seen, parts))
    lost = seen @ (weights - integers * steps).swapaxes(1, 2)
    np.testing.assert_allclose(mean_errors, lost.mean(1).ravel(), atol=1e-4)
    compensated, nearest = (
        np.square(unseen @ (each * steps - weights).swapaxes(1, 2)).sum()
        for each in (integers, np.rint(weights / steps))
    )
    assert compensated < 0.5 * nearest


def test_importance_predicts_the_error_that_is_left():
    random = np.random.default_rng(1)
    rows = correlated_rows(random, 1, 8000, 64)
    weights, hessian = random.normal(size=(1, 200, 64)).astype(np.float32), hessian_of(rows)
    format = Format(bits=8, weights=True, granularity="channel")
    grids = choose_grids(weights, hessian.importance, format, 1, is_short=False)
    predicted = rounding_error(weights, hessian.importance, format, grids)
    steps = np.broadcast_to(grids.scales, weights.shape)
    errors = gptq(weights, steps, format.storage_range, hessian)[0] * steps - weights
    assert np.square(rows[0] @ errors[0].T).sum(1).mean() == pytest.approx(predicted, rel=0.5)


def test_inputs_that_never_vary_leave_rounding_plain():
    assert hessian_of(np.zeros((1, 70, 8), np.float32)) is None


def test_few_bits_clip_and_dead_channels_keep_a_fine_scale():
    weights = np.random.default_rng(2).laplace(size=(1, 3, 4096)).astype(np.float32)
    weights[0, 2] = 0
    format = Format(bits=4, weights=True, granularity="channel")
    scales, _ = choose_grids(weights, np.ones((1, 4096)), format, 1, is_short=False)
    assert (scales[0, :2, 0] < 0.8 * np.abs(weights[0, :2]).max(1) / 7).all()
    assert 0 < scales[0, 2, 0] < np.abs(weights).max()


def test_short_scales_are_never_finer_and_barely_coarser():
    scales = np.geomspace(1e-30, 1e30, 1000, dtype=np.float32)
    ratios = as_stored(scales, Format(bits=8), is_short=True) / scales
    assert 1 <= ratios.min() < ratios.max() <= 1 + 2**-7
