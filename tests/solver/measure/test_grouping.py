import pytest

from quantsat.solver.measure.grouping import noise_of_each


def measure(noises, **options):
    runs = []

    def probe(tensors):
        runs.append(tensors)
        return sum(noises[tensor] for tensor in tensors)

    return noise_of_each(range(len(noises)), probe, lambda *_: None, (0, 1), **options), len(runs)


def test_few_tensors_are_each_probed_once():
    assert measure([3.0, 0.0, 5.0]) == ({0: 3, 1: 0, 2: 5}, 3)


def test_many_take_few_runs_which_still_find_the_noisy_and_the_silent_ones():
    noises = [1.0] * 5000
    noises[77], noises[4001], noises[2500] = 900, 50, 0
    found, runs = measure(noises, apart={2500})
    assert runs < 400
    assert [found[tensor] for tensor in range(5000)] == pytest.approx(noises)
