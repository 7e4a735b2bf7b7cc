import numpy as np
import pytest

from quantsat.solver.samples.split import split

random = np.random.default_rng(0)


def noise(scale=1.0):
    return random.normal(0, scale, (1, 1024)).astype(np.float32)


def mask():
    return (np.arange(128) < random.choice([16, 128]))[None].astype(np.float32)


CLASSES = [noise() for _ in range(10)]
DISTINCT = {
    "quiet among loud": lambda n: {"x": noise(1 if n % 5 else 100)},
    "tight classes": lambda n: {"x": CLASSES[n % 10] + noise(0.3)},
    "tokens under like masks": lambda n: {"ids": random.integers(500, size=128), "mask": mask()},
    "faint features under like masks": lambda n: {"x": noise(1e-3), "mask": mask()},
    "few numbers": lambda n: {"x": noise()[:, :2]},
}


@pytest.mark.parametrize("kind", DISTINCT)
def test_distinct_samples_are_all_used(kind):
    parts = split([DISTINCT[kind](n) for n in range(200)])
    assert (len(parts.calibration), len(parts.held_out)) == (150, 50)


def test_no_scene_is_on_both_sides():
    parts = split([{"x": CLASSES[n % 10] + noise(0.1), "on": np.ones(1, bool)} for n in range(200)])
    calibrated, held_out = ({n % 10 for n in part} for part in (parts.calibration, parts.held_out))
    assert (len(calibrated), len(held_out), calibrated & held_out) == (8, 2, set())
