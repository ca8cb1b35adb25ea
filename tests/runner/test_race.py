import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.results.store.records import Trial
from bench.runner.race import MAX_FOLDS, Race


def trials_of(values, **facts):
    return [
        Trial(number=number, options={}, values=list(own), **{"verdict": "low", **facts})
        for number, own in enumerate(values)
    ]


def raced(true_values, rng, fits=40):
    """The winner's number, where a fold's noise is 1 and the folds differ by far more."""
    of_folds = rng.normal(0, 5, MAX_FOLDS)
    trials = trials_of([[value + of_folds[0] + rng.normal()] for value in true_values])
    for _ in range(fits):
        for trial in Race(trials).worth_a_fold()[:1]:
            fold = len(trial.values)
            trial.values.append(true_values[trial.number] + of_folds[fold] + rng.normal())
    return Race(trials).winner().number


@given(st.lists(st.integers(1, 6), min_size=1, max_size=5), st.integers(0, 1000))
def test_estimates_and_errors_are_those_of_a_regression_on_trials_and_folds(folds, seed):
    rng, folds = np.random.default_rng(seed), [3, 2, *folds]
    trials = trials_of([rng.normal(size=count) for count in folds])
    design = np.array(
        [
            [*np.eye(len(folds))[number], *np.eye(max(folds))[fold][1:]]
            for number, count in enumerate(folds)
            for fold in range(count)
        ]
    )
    values = np.concatenate([trial.values for trial in trials])
    effects, squares, rank, _ = np.linalg.lstsq(design, values)
    contrast = np.eye(rank)[len(folds) - 1] - np.eye(rank)[0]
    variance = squares[0] / (len(values) - rank) * contrast @ np.linalg.inv(design.T @ design)

    race, first, last = Race(trials), trials[0], trials[-1]
    assert race.estimate(first) == pytest.approx(np.mean(first.values))
    assert race.estimate(last) - race.estimate(first) == pytest.approx(contrast @ effects)
    assert race.error(last, first) == pytest.approx(np.sqrt(variance @ contrast))


def test_the_defaults_are_rarely_left_for_trials_that_are_a_little_worse():
    rng = np.random.default_rng(0)
    # The lowest of their first values is not the defaults' in five searches of six.
    assert sum(raced([0] + [0.5] * 11, rng, fits=24) != 0 for _ in range(40)) <= 8


def test_a_gain_of_twice_one_folds_noise_is_found_among_many_trials():
    rng = np.random.default_rng(0)
    assert sum(raced([0] * 9 + [-2], rng, fits=20) == 9 for _ in range(30)) >= 23


def test_with_no_measure_of_the_noise_the_defaults_stay_and_are_measured_again():
    race = Race(trials_of([[0.0], [-9.0]]))
    assert race.winner().number == 0 and race.worth_a_fold()
    assert Race(trials_of([[0.0], [-9.0]], noise_guess=0.1)).winner().number == 1
    assert Race(trials_of([[0.0], [-0.1]], noise_guess=0.1)).winner().number == 0


def test_a_better_verdict_needs_no_gain_and_a_worse_one_gets_no_fold():
    defaults, safer = trials = trials_of([[0.0], [1.0]])
    defaults.verdict = "moderate"
    assert Race(trials).winner() is safer and not Race(trials).worth_a_fold()


def test_many_later_trials_raise_the_bar_but_not_for_a_start():
    trials = trials_of([[0.0], [-2.0], *[[1.0]] * 40], noise_guess=1.0)
    trials[1].options = {"named": True}
    assert Race(trials[:3]).winner().number == 1
    assert Race(trials).winner().number == 0
    assert Race(trials, starts=[{"named": True}]).winner().number == 1
