"""Bounds from a few samples, against the truth in a large population with the same noise."""

import numpy as np
import pytest
from scipy.special import rel_entr, softmax
from scipy.stats import chi2

from quantsat.solver.metrics.accuracy import Accuracy
from quantsat.solver.metrics.agreement import SameClasses
from quantsat.solver.metrics.bounds import BROKEN, Overfit, Pool
from quantsat.solver.metrics.cosine import Cosine
from quantsat.solver.metrics.kl import Divergence
from quantsat.solver.metrics.margins import Margins
from quantsat.solver.metrics.metric import Run
from quantsat.solver.metrics.scores import Scores

LOGITS = Scores("y", -1, are_probabilities=False)
DRAWN, DRAWS = 128, 100


def run_of(y):
    return Run({"x": y}, range(len(y)), {"y": y})


def pool_of(metric, y, guess):
    return Pool(metric.tally(run_of(y), {"y": guess}))


def agreement_of(y, scores=LOGITS):
    return SameClasses(1, Margins.fitted(scores, [run_of(y)]))


def many_classes(random, count):
    y = random.normal(0, 3, (count, 20))
    return y, y + random.normal(0, 0.05, y.shape) * random.lognormal(0, 0.3, (count, 1))


def saturating(random, count):
    """As a fine-tuned classifier: nearly all scores are at one of two ends, and errors are not."""
    hidden = random.normal(0, 2, (count, 1))
    return (8 * np.tanh(each) for each in (hidden, hidden + random.normal(0, 0.1, hidden.shape)))


def draws(*arrays):
    return zip(*(np.split(each, DRAWS) for each in arrays), strict=True)


@pytest.mark.parametrize("population", [many_classes, saturating])
def test_margins_bound_the_flips_closer_than_a_count(population):
    y, guess = population(np.random.default_rng(0), DRAWN * DRAWS)
    truth = agreement_of(y).count(pool_of(agreement_of(y), y, guess)).measured
    assert 0.01 < truth < 0.02
    bounds = []
    for some, guessed in draws(y, guess):
        pool = pool_of(metric := agreement_of(some), some, guessed)
        bounds.append((metric.estimate(pool).high, metric.count(pool).high))
    by_margins, by_count = np.transpose(bounds)
    assert np.mean(by_margins >= truth) >= 0.95
    assert np.median(by_margins) < min(2.2 * truth, np.median(by_count) / 1.4)


def test_the_lost_accuracy_is_bounded_and_far_less_than_the_flips():
    random = np.random.default_rng(0)
    y = random.normal(0, 3, (DRAWN * DRAWS, 20))
    guess, labels = y + random.normal(0, 0.4, y.shape), (y + random.gumbel(size=y.shape)).argmax(1)
    truth = np.mean(y.argmax(1) == labels) - np.mean(guess.argmax(1) == labels)
    bounds = []
    for some, guessed, known in draws(y, guess, labels):
        metric = Accuracy.fitted("y", agreement_of(some).margins, known, [run_of(some)])
        assert metric.baseline == np.mean(some.argmax(1) == known)
        bounds.append(metric.estimate(pool_of(metric, some, guessed)).high)
    assert np.mean(np.array(bounds) >= truth) >= 0.95
    assert np.median(bounds) < np.mean(y.argmax(1) != guess.argmax(1)) / 1.5


@pytest.mark.parametrize("labels", ["the winners", "at random"])
def test_every_flip_costs_in_full_where_margins_say_nothing_of_the_labels(labels):
    y, guess = many_classes(random := np.random.default_rng(0), DRAWN)
    known = y.argmax(1) if labels == "the winners" else random.integers(20, size=DRAWN)
    same = agreement_of(y)
    metric = Accuracy.fitted("y", same.margins, known, [run_of(y)])
    lost, flips = (each.estimate(pool_of(each, y, guess)).measured for each in (metric, same))
    assert lost > 0.75 * flips


@pytest.mark.parametrize(("spread", "count"), [(0.3, 8), (1, 32), (1.5, DRAWN)])
def test_the_mean_of_uneven_losses_is_bounded(spread, count):
    losses = np.random.default_rng(0).lognormal(0, spread, (400, count))
    highs = [Pool(np.array([each, np.ones(count)])).mean().high for each in losses]
    assert np.mean(np.array(highs) >= np.exp(spread**2 / 2)) >= 0.95


@pytest.mark.parametrize("events", [0, 1, 5, 20])
def test_a_count_of_rare_events_gets_poisson_s_limit(events):
    tally = np.array([np.arange(10_000) < events, np.ones(10_000)])
    exact = chi2.ppf(0.975, 2 * events + 2) / 2 / 10_000
    assert Pool(tally).mean(event=1).high == pytest.approx(exact, rel=0.01)


def test_samples_that_were_fitted_to_count_with_the_noise_of_the_others():
    held_out, fitted = (np.array([np.full(n, e), np.ones(n)]) for n, e in ((8, 4), (24, 1)))
    pool = Overfit.of(held_out[0], fitted[0]).pool([held_out], [fitted], growth=1)
    assert pool.mean().measured == pytest.approx(4)


@pytest.mark.parametrize("are_probabilities", [False, True])
def test_kl_is_the_same_for_logits_and_for_probabilities(are_probabilities):
    y, guess = many_classes(np.random.default_rng(0), 50)
    expected = rel_entr(softmax(y, 1), softmax(guess, 1)).sum(1).mean()
    pair = (softmax(each, 1) if are_probabilities else each for each in (y, guess))
    metric = Divergence(Scores("y", -1, are_probabilities))
    assert metric.count(pool_of(metric, *pair)).measured == pytest.approx(expected, rel=0.01)


def test_each_pixel_is_a_decision_and_padding_is_none():
    y = np.random.default_rng(0).normal(size=(4, 5, 6, 6))
    (guess := y.copy())[:, :, 0] *= -1
    metric = agreement_of(y, Scores("y", 1, are_probabilities=False))
    assert metric.count(pool_of(metric, y, guess)).measured == pytest.approx(1 / 6)
    tokens, guessed = y[:, :, :, 0].swapaxes(1, 2), guess[:, :, :, 0].swapaxes(1, 2)
    run = Run({"attention_mask": np.tile(np.arange(6) > 0, (4, 1))}, range(4), {"y": tokens})
    assert agreement_of(tokens).tally(run, {"y": guessed})[[0, -1]].sum(1).tolist() == [0, 20]


@pytest.mark.parametrize("guess", [np.full((8, 4), np.nan), np.zeros((8, 3))])
def test_nan_or_another_shape_is_all_wrong(guess):
    y = np.random.default_rng(0).normal(size=(8, 4))
    metrics = agreement_of(y), Divergence(LOGITS), Cosine("y", -1)
    with np.errstate(invalid="ignore"):
        losses = [each.estimate(pool_of(each, y, guess)).measured for each in metrics]
    assert losses == [1, BROKEN, 1]


def test_wide_margins_that_move_but_never_flip_are_counted():
    random = np.random.default_rng(0)
    y = random.normal(30, 1, (DRAWN, 1))
    metric, guess = agreement_of(y), y + random.normal(0, 3, y.shape)
    assert metric.estimate(pool_of(metric, y, guess)).measured == 0
