import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

from bench.errors import BenchError
from bench.registry.contract import Context
from bench.schema import Schema
from bench.toolkit.neural import training
from bench.toolkit.neural.training import Plan, Update, mean_loss, seeded, train
from bench.toolkit.neural.weights import train_or_load

ROWS = [torch.arange(10.0)]


def new_context(**fields):
    return Context(Schema(()), pd.DataFrame(), **fields)


class Walker(nn.Module):
    """Under a constant gradient Adam moves by its rate, so the position counts the steps."""

    def __init__(self):
        super().__init__()
        self.position = nn.Parameter(torch.zeros(()))

    def walk(self, plan, context, best_at=1000, loss=None):
        update = Update(self.parameters(), loss or (lambda rows: -self.position), 1.0)
        return train(self, [update], ROWS, lambda: (self.position - best_at).abs(), plan, context)

    @property
    def steps(self):
        return pytest.approx(self.position.item(), abs=1e-3)


@pytest.mark.parametrize("max_norm", [None, 0.5])
@pytest.mark.parametrize("transposed", [False, True])
def test_an_update_is_adamw(max_norm, transposed):
    rng = np.random.default_rng(0)
    expected, target = rng.normal(size=(2, 3, 4))
    start = torch.tensor(expected.T.copy()).T if transposed else torch.tensor(expected)
    weights = nn.Parameter(start.float())
    update = Update(
        [weights], lambda goal: (weights - goal).square().sum(), 0.1, 0.2, (0.8, 0.9), max_norm
    )
    mean = square = 0
    for step in range(1, 8):
        update.step([torch.tensor(target).float()], rate_factor=0.5)
        gradient = 2 * (expected - target)
        gradient *= min(1, (max_norm or np.inf) / np.linalg.norm(gradient))
        mean, square = 0.8 * mean + 0.2 * gradient, 0.9 * square + 0.1 * gradient**2
        direction = mean / (1 - 0.8**step) / np.sqrt(square / (1 - 0.9**step))
        expected = expected * (1 - 0.05 * 0.2) - 0.05 * direction
    np.testing.assert_allclose(weights.detach(), expected, atol=1e-5)


def test_each_update_moves_only_its_own_parameters():
    first, second = Walker(), Walker()
    updates = [
        Update(first.parameters(), lambda rows: 9 * second.position - first.position, 1.0),
        Update(second.parameters(), lambda rows: 9 * first.position - second.position, 2.0),
    ]
    plan = Plan(5, 2, keep_best=False)
    train(nn.ModuleList([first, second]), updates, ROWS, lambda: 0.0, plan, new_context())
    assert (first.steps, second.steps) == (5, 10)


@pytest.mark.parametrize(
    ("audited", "steps"), [({"vae_kept_step": 37}, 37), ({"vae_kept_step": 500}, 100), ({}, 10)]
)
def test_a_final_fit_stops_where_the_audited_one_did(audited, steps):
    model, context = Walker(), new_context(audited={"kept_step": 3, **audited})
    model.walk(Plan(100, 2, patience=1, name="vae"), context, best_at=10)
    assert model.steps == steps == context.notes["vae_kept_step"]


def test_training_stops_early_and_ends_with_the_best_weights():
    model, reports = Walker(), []
    context = new_context(report=lambda fraction, loss: reports.append((fraction, round(loss))))
    loss = model.walk(Plan(100, 2, checks=10, patience=2), context, best_at=21)
    assert (model.steps, loss) == (20, pytest.approx(1, abs=1e-3))
    assert context.notes == {"steps": 40, "kept_step": 20}
    assert reports == [(0.1, 11), (0.2, 1), (0.3, 9), (0.4, 19)]
    assert not model.training


def test_the_moving_average_is_kept_and_does_not_disturb_training():
    model = Walker()
    model.walk(Plan(30, 2, ema=0.6), new_context())
    average = 0
    for step in range(1, 31):
        average += (1 - min(0.6, step / (step + 9))) * (step - average)
    assert model.steps == average


def test_the_rate_warms_up_and_falls():
    model = Walker()
    model.walk(Plan(4, 2, warmup=0.5, final_rate=0.0), new_context())
    assert model.steps == 0.5 + 0.75 + 0.5 + 0.25


def test_a_passed_deadline_ends_training_after_one_step():
    model, context = Walker(), new_context(deadline=time.monotonic() - 1)
    model.walk(Plan(100, 2), context)
    assert model.steps == 1
    assert context.notes["stopped_at_deadline"]


def test_an_early_phase_leaves_time_for_the_next(monkeypatch):
    model, context = Walker(), new_context(deadline=99.0)
    monkeypatch.setattr(time, "monotonic", lambda: model.position.item())
    model.walk(Plan(500, 2, name="first", span=(0, 0.25)), context)
    assert (context.notes["first_steps"], context.notes["stopped_at_deadline"]) == (25, True)


def test_a_loss_that_is_not_finite_is_reported_as_divergence():
    model = Walker()
    with pytest.raises(BenchError, match="diverged"):
        model.walk(Plan(10, 2), new_context(), loss=lambda rows: torch.inf - model.position)


@pytest.mark.parametrize("size", [3, 10, 25])
def test_batches_are_full_and_use_every_row_equally(size):
    batches = training._batches([ROWS[0], -ROWS[0]], size)
    rows, negated = map(torch.cat, zip(*(next(batches) for _ in range(20)), strict=True))
    assert rows.long().bincount().tolist() == [2 * size] * 10
    assert rows.equal(-negated)


def test_every_validation_sees_the_same_noise_and_training_does_not():
    model, trained, validated = Walker(), [], []

    def loss(rows):
        trained.append(torch.rand(()).item())
        return model.position * 1

    context = new_context(report=lambda fraction, loss: validated.append(loss))
    update = Update(model.parameters(), loss, 1.0)
    train(model, [update], ROWS, lambda: torch.rand(()), Plan(6, 2), context)
    assert (len(set(trained)), len(validated), len(set(validated))) == (6, 6, 1)


def test_mean_loss_weighs_rows_equally_across_batches_and_repeats():
    assert mean_loss(torch.mean, ROWS, at_least=25, batch=7)() == pytest.approx(4.5)
    assert mean_loss(torch.mean, ROWS, at_most=5)() == pytest.approx(4)


def test_the_callers_random_stream_and_arithmetic_are_left_alone():
    before = torch.get_rng_state()
    with seeded(1, "cpu"):
        torch.rand(3)
    Walker().walk(Plan(2, 2), new_context())
    assert torch.get_rng_state().equal(before)
    assert np.float32(1e-38) / np.float32(100) > 0


def test_a_step_does_not_import_the_compiler():
    script = (
        "import sys, torch; from bench.toolkit.neural.training import Update;"
        "weights = torch.ones(2, requires_grad=True); Update([weights], weights.sum, 1).step([]);"
        "sys.exit('torch._dynamo' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def cached_walk(cache, steps=3, **fields):
    model, context = Walker(), new_context(cache=cache, **fields)
    loss = train_or_load(model, lambda: model.walk(Plan(steps, 2), context), steps, context)
    return model.position.item(), loss, context.notes


def test_stored_weights_come_back_with_their_loss_and_notes(tmp_path):
    position, loss, notes = cached_walk(tmp_path)
    assert cached_walk(tmp_path) == (position, loss, {**notes, "reused_weights": True})
    assert [path.suffix for path in tmp_path.iterdir()] == [".safetensors"]


@pytest.mark.parametrize("change", [{"steps": 4}, {"seed": 1}])
def test_another_fit_does_not_get_the_stored_weights(tmp_path, change):
    cached_walk(tmp_path)
    assert "reused_weights" not in cached_walk(tmp_path, **change)[2]


def test_damaged_weights_are_trained_again(tmp_path):
    expected = cached_walk(tmp_path)
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:-2])
    assert cached_walk(tmp_path) == expected
    assert cached_walk(tmp_path)[2]["reused_weights"]


def test_a_fit_cut_by_the_deadline_is_not_stored(tmp_path):
    cached_walk(tmp_path, deadline=0.0)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("rows", "parts"), [(3, [3, 3, 3, 1]), (10, [10])])
def test_a_batch_that_goes_through_in_parts_has_the_whole_batch_s_gradient(rows, parts):
    inputs, goals = np.random.default_rng(0).normal(size=(2, 10)).astype(np.float32)
    slope, seen = nn.Parameter(torch.tensor(0.5)), []

    def loss(inputs, goals):
        seen.append(len(inputs))
        return (slope * inputs - goals).square().mean()

    update = Update([slope], loss, 0.1, floats_per_row=training.FLOATS_AT_ONCE // rows)
    value, (gradient,) = update.gradients([torch.tensor(inputs), torch.tensor(goals)])
    errors = 0.5 * inputs - goals
    assert seen == parts
    assert value.item() == pytest.approx(np.mean(errors**2), rel=1e-5)
    assert gradient.item() == pytest.approx(np.mean(2 * errors * inputs), rel=1e-5)
