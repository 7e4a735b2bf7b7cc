import numpy as np
import pytest

from quantsat.solver.measure.fidelity import BROKEN, noises, output_errors, signal_powers


def noise(batches):
    """Each batch is a feed, its float output and its quantized one."""
    signals = signal_powers((feed, {"y": y}) for feed, y, _ in batches)
    errors = [output_errors({"y": y}, {"y": guess}, feed) for feed, y, guess in batches]
    return noises(errors, signals)["y"]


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
    assert even.measured < even.upper_bound < 1.2 * even.measured
    assert uneven.upper_bound > 5 * uneven.measured
