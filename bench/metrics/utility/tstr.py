"""Train on synthetic rows, test on real ones: one XGBoost model of the target, stopped early."""

from dataclasses import dataclass

import numpy as np

from bench.metrics.auroc import auroc
from bench.metrics.comparison import Comparison
from bench.metrics.contract import Detail, Score, Undefined
from bench.metrics.rows import shared
from bench.metrics.utility.boosting import Boosted
from bench.metrics.utility.targets import Problem, Target, TargetKind, features, targets_of

MAX_ROUNDS, MAX_TREES, PATIENCE = 200, 2000, 10
MAX_ROWS, MAX_ROW_CLASSES = 100_000, 1_000_000
TREES = {"max_depth": 6, "eta": 0.3}


@dataclass
class _Outcome:
    truth: np.ndarray
    predicted: np.ndarray
    """Standardised numbers, or a probability for each class."""
    detail: Detail


def tstr_rmse(comparison: Comparison) -> Score:
    real, target = comparison.real, _target(comparison, "number")
    outcome = _outcome(comparison, target)
    unit = real.ranges.deviation[target.column] * real.layout.units[target.column]
    error = target.measure(outcome.truth, outcome.predicted)
    return Score(float(error * unit), detail=outcome.detail)


def tstr_auroc(comparison: Comparison) -> Score:
    """Each class against the rest, weighted by its test rows."""
    outcome = _outcome(comparison, _target(comparison, "level"))
    classes, rows = np.unique(outcome.truth.astype(np.intp), return_counts=True)
    if len(classes) < 2:
        raise Undefined("the test rows hold a single class")
    areas = [
        auroc(chances[outcome.truth == label], chances[outcome.truth != label])
        for label, chances in zip(classes, outcome.predicted.T[classes], strict=True)
    ]
    return Score(float(np.average(areas, weights=rows)), detail=outcome.detail)


def tstr_f1(comparison: Comparison) -> Score:
    """Of the rarer of two training classes, or the mean over the test rows' classes."""
    target = _target(comparison, "level")
    outcome = _outcome(comparison, target)
    truth, chosen = outcome.truth, outcome.predicted.argmax(axis=1)
    classes = np.unique(truth) if target.classes > 2 else np.intersect1d(truth, [1])
    if not len(classes):
        raise Undefined("the test rows lack the rarer class")
    masks = ((truth == label, chosen == label) for label in classes)
    scores = [2 * np.sum(real & found) / (real.sum() + found.sum()) for real, found in masks]
    return Score(float(np.mean(scores)), detail=outcome.detail)


def predictions(comparison: Comparison) -> tuple[np.ndarray, np.ndarray]:
    """The test rows' targets, and the standardised numbers or class probabilities predicted."""
    is_class = comparison.real.layout.categorical[comparison.target]
    outcome = _outcome(comparison, _target(comparison, "level" if is_class else "number"))
    return outcome.truth, outcome.predicted


def _target(comparison: Comparison, kind: TargetKind) -> Target:
    real, column = comparison.real, comparison.target
    if real.layout.categorical[column] != (kind == "level"):
        task = "classification" if kind == "level" else "regression"
        raise Undefined(f"applies to {task} only")
    for target in targets_of(real, column):
        if target.kind == kind:
            return target
    raise Undefined("the target is constant in the real rows")


@shared
def _outcome(comparison: Comparison, target: Target) -> _Outcome:
    real, test = comparison.real, comparison.test.cells
    limit = min(MAX_ROWS, MAX_ROW_CLASSES // max(target.classes, 1))
    train = comparison.synthetic.sample(limit, real.seed)
    detail: Detail = {"seed": real.seed, "sampled_rows": {}}
    if len(comparison.synthetic) > limit:
        detail["sampled_rows"]["synthetic"] = limit
    if real.validation:
        watched, detail["stopped_on"] = real.validation.sample(limit, real.seed), "validation"
    else:
        watched, train = np.split(train, [len(train) // 10])
        detail["stopped_on"] = "a tenth of the synthetic rows"

    problem = Problem(target, train, test)
    if not len(problem.truth):
        raise Undefined("the test rows hold no known value of the target")
    if not len(problem.labels):
        raise Undefined("the synthetic rows hold no value of the target")
    return _Outcome(problem.truth, _predict(problem, train, watched, test), detail)


def _predict(
    problem: Problem, train: np.ndarray, watched: np.ndarray, test: np.ndarray
) -> np.ndarray:
    target, labels, classes = problem.target, problem.labels, None
    answers = target.labels(watched)
    usable = ~np.isnan(answers)
    if not target.is_number:
        # The model counts through the classes that the synthetic rows hold.
        names, labels = np.unique(labels, return_inverse=True)
        classes, usable = len(names), np.isin(answers, names)
        answers = np.searchsorted(names, answers)

    def inputs(cells: np.ndarray) -> np.ndarray:
        return np.delete(features(target.real, cells), target.column, axis=1)

    if problem.needs_model:
        model = Boosted(inputs(train[problem.train_rows]), labels, classes, **TREES)
        if usable.any():
            rounds = min(MAX_ROUNDS, MAX_TREES // (classes or 1))
            model.grow_until_stalled(inputs(watched[usable]), answers[usable], rounds, PATIENCE)
        else:
            model.grow(PATIENCE)
        predicted = model.predict(inputs(test[problem.test_rows]))
    else:
        predicted = labels.mean() if target.is_number else np.bincount(labels) / len(labels)
    if target.is_number:
        return np.full(len(problem.truth), predicted)
    chances = np.zeros((len(problem.truth), max(target.classes, int(names[-1]) + 1)))
    chances[:, names.astype(np.intp)] = predicted
    return chances
