"""Each part's mathematics against a closed form or scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.gaussian_process.kernels import Matern
from sklearn.linear_model import LinearRegression

from bench.generators.canopy.balance import balanced_half
from bench.generators.canopy.errors import Errors
from bench.generators.canopy.experts import RIDGES, Kernel, Ridge
from bench.generators.canopy.folds import Effort, Folds
from bench.generators.canopy.lookups import find_lookup
from bench.generators.canopy.moments import Moments
from bench.generators.canopy.predictors import NumberEncoder, Predictors
from bench.generators.canopy.stack import LogitStack, Stack, softmax
from bench.generators.canopy.tilt import Tilt
from bench.toolkit.curves import Curve, NumberMarginal, interpolated, level_shares

EVENLY = (np.arange(20_000) + 0.5) / 20_000


def folds_of(people):
    return Folds.dealt(people, 5, 5, np.random.default_rng(0))


def setting(rows, columns, gap_penalty=0.0):
    rng = np.random.default_rng(0)
    numbers, folds = rng.normal(size=(rows, columns)), folds_of(np.arange(rows))
    return numbers, predictors_of(numbers), Effort(folds, 100, 128, 4, gap_penalty, rng)


def predictors_of(numbers):
    folds = folds_of(np.arange(len(numbers)))
    columns = [NumberEncoder(values, folds).encode(values) for values in numbers.T]
    return Predictors.of(columns, len(numbers))


def test_ridge_beats_least_squares_among_idle_columns_and_ignores_its_own_fold():
    numbers, predictors, effort = setting(100, 25)
    folds, truth = effort.folds, numbers[:, :1]
    targets = truth + 0.5 * effort.rng.normal(size=(100, 1))
    ridge = Ridge(predictors.features, targets, effort)
    plain = [
        LinearRegression().fit(numbers[seen], targets[seen]).predict(numbers) for seen in folds.seen
    ]
    ours, theirs = (
        np.mean((folds.held_out(np.array(fits)) - truth) ** 2) for fits in (ridge.by_fold, plain)
    )
    assert ours < theirs / 3
    targets[folds.held[2]] += 9
    assert Ridge(predictors.features, targets, effort).by_fold[2] == pytest.approx(ridge.by_fold[2])


def test_with_every_row_a_landmark_the_kernel_is_exact_kernel_ridge():
    numbers, predictors, effort = setting(60, 2)
    targets, folds = np.sin(2 * numbers[:, :1]), effort.folds
    residuals, relevance = np.array([targets] * 5), np.full((5, 2), 0.5)
    kernel = Kernel(predictors, residuals, relevance, effort)
    points = predictors.features / 2
    gram, seen = Matern(nu=1.5)(points), folds.seen[0]
    weights = np.linalg.solve(gram[seen][:, seen] + RIDGES[0] * np.eye(48), targets[seen])
    assert kernel.predict(predictors, 0) == pytest.approx(gram[:, seen] @ weights, abs=0.02)


def test_a_stack_learns_a_curve_and_replays_its_held_out_predictions():
    numbers, predictors, effort = setting(600, 3)
    truth = numbers[:, :1] + np.sin(2 * numbers[:, 1:2]) + (numbers[:, 2:] > 0.5)
    targets = truth + 0.2 * effort.rng.normal(size=(600, 1))
    stack = Stack(predictors, targets, Ridge(predictors.features, targets, effort), effort)
    assert np.mean((stack.held_out - truth) ** 2) < 0.04
    by_fold = np.array([stack.predict(predictors, fold) for fold in range(5)])
    assert effort.folds.held_out(by_fold) == pytest.approx(stack.held_out, abs=1e-3)


def test_logits_recover_the_bayes_probabilities_of_ordered_classes():
    # Least squares alone never predicts the middle class here.
    noise, _, effort = setting(1500, 2)
    shares, centres = np.array([0.5, 0.3, 0.2]), np.array([-2, 0, 2])
    classes = effort.rng.choice(3, 1500, p=shares)
    numbers = noise + np.outer(centres[classes], [1, 0])
    predictors, targets = predictors_of(numbers), np.eye(3)[classes]
    stack = LogitStack(predictors, targets, Ridge(predictors.features, targets, effort), effort)
    bayes = softmax(np.log(shares) - (numbers[:, :1] - centres) ** 2 / 2)
    assert np.abs(softmax(stack.held_out) - bayes).mean() < 0.035


def test_a_gap_penalty_narrows_the_gap_between_seen_and_unseen_rows():
    gaps = []
    for penalty in (0, 3):
        numbers, predictors, effort = setting(400, 5, penalty)
        targets = np.sin(2 * numbers[:, :1] * numbers[:, 1:2]) + effort.rng.normal(0, 0.5, (400, 1))
        stack = Stack(predictors, targets, Ridge(predictors.features, targets, effort), effort)
        by_fold = np.array([stack.predict(predictors, fold) for fold in range(5)])
        held, seen = effort.folds.means((by_fold - targets)[:, :, 0] ** 2)
        gaps.append(held - seen)
    assert 0 < gaps[1] < gaps[0] / 2


def test_errors_take_the_size_and_shape_that_go_with_their_row():
    numbers, predictors, effort = setting(4000, 2)
    rng, is_split = effort.rng, numbers[:, 1] > 0
    shapes = np.where(is_split, rng.choice([-1, 1], 4000) + rng.normal(0, 0.2, 4000), 0)
    errors = np.exp(numbers[:, 0]) * (shapes + ~is_split * rng.normal(size=4000))
    drawn = Errors(predictors, errors, effort).draw(predictors, 0, rng.random((4000, 1)))[0][:, 0]
    drawn /= np.exp(numbers[:, 0])
    assert stats.kstest(drawn[~is_split], "norm").statistic < 0.05
    assert np.mean(np.abs(drawn[is_split]) < 0.4) < 0.05


def test_a_lookup_finds_a_rule_and_none_in_a_noisy_column():
    numbers, predictors, effort = setting(1000, 3)
    codes = (numbers[:, 0] > 0) + 2 * (numbers[:, 1] > 0.5)
    found = find_lookup(predictors, codes, effort).values(predictors, -1)
    assert np.mean(found >= 0) > 0.6
    assert (found == codes)[found >= 0].all()
    noisy = np.where(effort.rng.random(1000) < 0.2, 0, codes)
    assert find_lookup(predictors, noisy, effort) is None


def test_a_curve_is_nearer_the_truth_than_the_rows_and_still_finds_two_modes():
    samples = np.random.default_rng(0).lognormal(size=(30, 200))
    truth, shares = stats.lognorm(1).ppf(EVENLY), EVENLY
    ours = [np.abs(Curve(own).share_below(truth) - shares).mean() for own in samples]
    rows = [np.abs(stats.ecdf(own).cdf.evaluate(truth) - shares).mean() for own in samples]
    assert np.mean(ours) < 0.95 * np.mean(rows)
    modes = np.log(samples[:3].ravel()) + 12 * (np.arange(600) % 3 == 0)
    assert np.diff(Curve(modes).share_below(np.array([4, 8])))[0] < 0.01


def test_spikes_and_rarity_count_people():
    people = np.r_[np.zeros(40, int), np.arange(1, 361)]
    values = np.random.default_rng(0).normal(size=400)
    values[:40], values[40:80] = 0.25, 0.5
    drawn = NumberMarginal(values, folds_of(people)).value_at(EVENLY)
    assert np.mean(drawn == 0.5) == pytest.approx(0.1, abs=0.001)
    assert np.mean(drawn == 0.25) < 0.01
    codes = (values == 0.25) + 2 * (values == 0.5)
    assert level_shares(codes, folds_of(people)) == pytest.approx([8 / 9, 0, 1 / 9], abs=0.01)


def test_folds_keep_a_person_together_and_know_how_much_repeats_are_worth():
    people = np.repeat(np.arange(50), 4)
    folds = folds_of(people)
    assert (np.ptp(folds.of_row.reshape(50, 4), axis=1) == 0).all()
    assert folds.design_effect(np.sin(people)) == pytest.approx(4)


def test_halving_is_fair_to_each_point_and_closer_than_chance():
    rng = np.random.default_rng(0)
    points = rng.exponential(size=(100, 2))
    halves = np.array([balanced_half(points, rng) for _ in range(200)])
    assert np.bincount(halves.ravel()) / 200 == pytest.approx(0.5, abs=0.14)
    # The mean of a random half of n points has a standard deviation of σ/√n.
    assert points[halves].mean(axis=1).std(axis=0).max() < 0.5 / np.sqrt(100)


def test_halving_a_sample_of_several_blocks_keeps_distinct_rows():
    rng = np.random.default_rng(0)
    assert len(set(balanced_half(rng.normal(size=(2102, 3)), rng))) == 1051


@given(st.lists(st.integers(-5, 5), min_size=1, max_size=12))
def test_interpolation_agrees_with_numpy(known):
    known, points = np.sort(known).astype(float), np.r_[np.arange(-6, 6, 0.25), np.nan]
    heights = known**2
    expected = np.where(np.isnan(points), np.nan, np.interp(points, known, heights))
    assert interpolated(points, known, heights) == pytest.approx(expected, nan_ok=True)


def test_a_tilt_learns_the_ratio_of_two_densities():
    numbers, predictors, effort = setting(3000, 1)
    rng, real = effort.rng, np.where(numbers > 0, 0.8, 0.3)
    traits = np.hstack([rng.random((3000, 1)) < real, rng.random((3000, 3)) < 0.5])
    tilt = Tilt(predictors, traits[:, :, None].astype(np.uint16), effort)
    both = np.tile(np.array([[0], [1]], np.uint16), (3000, 1, 1))
    chosen = tilt.choose(predictors, 0, both, rng.random((3000, 1)))
    shares = [chosen[numbers[:, 0] * side > 0].mean() for side in (1, -1)]
    assert shares == pytest.approx([0.8, 0.3], abs=0.06)


def test_moments_restore_a_correlation_and_keep_every_row_of_a_right_model():
    rng, is_level = np.random.default_rng(0), np.zeros(2, bool)
    real, pilot = (rng.multivariate_normal([0, 0], [[1, r], [r, 1]], 8000) for r in (0.6, 0.5))
    chances = Moments(real, pilot, is_level, np.copy).chances(pilot)
    assert np.cov(pilot.T, aweights=chances) == pytest.approx(np.cov(real.T), abs=0.03)
    assert Moments(real, real, is_level, np.copy).chances(pilot).min() == 1
