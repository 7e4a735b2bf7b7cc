import numpy as np
import pytest

from quantsat.solver.metrics.bounds import BROKEN
from quantsat.solver.metrics.sqnr import Scoring, worst_by_output


def noise(batches):
    """Each batch is a feed, its float output and its quantized one."""
    return worst(batches).noise


def worst(batches):
    seen = [(feed, {"y": y}) for feed, y, _ in batches]
    scoring = Scoring.of(seen, seen)
    errors = [scoring.errors({"y": y}, {"y": guess}, feed) for feed, y, guess in batches]
    (finding,) = worst_by_output(scoring.findings(errors))
    return finding


@pytest.fixture
def y():
    return np.random.default_rng(0).normal(np.arange(5) * 10, 1, (12, 4, 5))


def test_the_signal_is_centred_across_samples_and_batches(y):
    batches = [({"x": part}, part, part + 0.1) for part in np.split(y, [5, 6])]
    assert noise(batches).measured == pytest.approx(0.01 / y.var(0).mean())


@pytest.mark.parametrize(("real", "padding"), [(1, 0), (0.0, -1e4)])
def test_padded_positions_are_left_out(y, real, padding):
    mask = np.arange(4) < 1 + np.arange(12)[:, None] % 4
    guess = np.where(mask[..., None], y + 0.1, 1e9)
    measured = noise([({"attention_mask": np.where(mask, real, padding)}, y, guess)]).measured
    assert measured == pytest.approx(0.01 / y[mask].var(0).mean())


def test_samples_of_different_shapes_are_centred_on_one_mean(y):
    parts = y[:1], y[1:2, :3]
    spread = np.concatenate([part.ravel() for part in parts]).var()
    measured = noise([({"x": part}, part, part + 0.1) for part in parts]).measured
    assert measured == pytest.approx(0.01 / spread)


def test_an_output_that_does_not_vary_is_not_centred():
    y = np.full((6, 3), 2.0)
    assert noise([({"x": y}, y, y + 0.2)]).measured == pytest.approx(0.01)


def test_nan_is_broken_unless_the_float_model_has_it_too(y):
    guess = y.copy()
    guess[0, 0, 0] = np.nan
    assert noise([({"x": y}, y, guess)]).measured == BROKEN
    assert noise([({"x": y}, guess, guess)]).measured == 0


def test_noise_that_one_sample_carries_gets_a_wider_margin(y):
    spiked = y.copy()
    spiked[0] += 1
    even, uneven = (noise([({"x": y}, y, guess)]) for guess in (y + 0.1, spiked))
    assert even.measured < even.high < 1.3 * even.measured
    assert uneven.high > 5 * uneven.measured


def test_padding_is_left_out_when_the_mask_also_covers_a_cache(y):
    mask = np.arange(7) < 4 + np.arange(12)[:, None] % 4
    feed = {"attention_mask": mask.astype(int), "past": np.zeros((12, 2, 3, 8))}
    guess = np.where(mask[:, 3:, None], y + 0.1, 1e9)
    assert noise([(feed, y, guess)]).measured == pytest.approx(0.01 / y[mask[:, 3:]].var(0).mean())


@pytest.mark.parametrize("fill", [-1e4, -65504, -1e9, -3.4e38, -np.inf])
def test_masked_elements_are_no_signal(fill):
    random = np.random.default_rng(0)
    allowed = random.random((200, 30)) < 0.6
    y = np.where(allowed, random.normal(size=(200, 30)), fill).astype(np.float32)
    assert noise([({"x": y}, y, y + np.float32(0.1))]).measured == pytest.approx(0.01, rel=0.7)


@pytest.mark.parametrize("axis", [1, 2])
def test_boxes_do_not_drown_the_scores_beside_them(axis):
    random = np.random.default_rng(0)
    boxes, scores = random.uniform(0, 640, (8, 4, 50)), random.random((8, 6, 50)) ** 9
    y, guess = (
        np.concatenate([boxes, each], 1).swapaxes(1, axis) for each in (scores, scores + 0.1)
    )
    found = worst([({"x": y}, y, guess)])
    assert found.label == f"4-9 of axis {axis}"
    assert found.noise.measured == pytest.approx(0.01 / scores.var(0).mean())


@pytest.mark.parametrize("kind", ["probabilities", "features"])
def test_classes_and_features_that_seldom_fire_are_no_part_of_their_own(kind):
    y = np.random.default_rng(0).normal(np.linspace(-9, 0, 100), 2, (16, 100))
    y = np.exp(3 * y) / np.exp(3 * y).sum(1, keepdims=True) if kind == "probabilities" else y
    y[:, :3] *= 1e-5
    found = worst([({"x": y}, y, y + 0.01)])
    assert (found.label, found.noise.measured) == (None, pytest.approx(1e-4 / y.var(0).mean()))
