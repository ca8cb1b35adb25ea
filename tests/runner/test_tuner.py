import json

import numpy as np
import pandas as pd
import pytest

from bench.datasets.sources import resolve_datasets
from bench.datasets.splits import split_indices
from bench.errors import BenchError
from bench.results.store.records import Checkpoint, Trial
from bench.runner import tuner
from bench.runner.race import best_trial
from tests.runner.support import command, records, run, stub, wait_until
from tests.tables import dependent_table

PAPER = {"preset": "paper", "panel": "fast", "repeats": 1}


def tuning(out, repeat=0):
    return next(found for (_, number), found in records(out, "tune").items() if number == repeat)


def states(record):
    return [trial.state for trial in record.search.trials]


def table_of(out, label):
    return pd.read_parquet(out / "tables" / f"{records(out, 'generate')[label, 0].id}.parquet")


def test_the_papers_search_starts_at_the_defaults_prunes_and_uses_its_best_trial(tmp_path):
    generators = [stub("Bowl[trouble=report]"), stub("Shuffle")]
    result = run(generators, tmp_path, tune=14, **PAPER)

    search = tuning(tmp_path).search
    assert search.trials[0].options == {}
    assert set(states(tuning(tmp_path))) == {"ok", "pruned"}
    assert search.objective == "loss"
    assert max(len(trial.values) for trial in search.trials) == 1
    assert abs(search.chosen["level"] - 0.5) < 0.4
    options = records(tmp_path, "generate")["Bowl[trouble=report]+tuned", 0].request.options
    assert options == {"trouble": "report", **search.chosen}
    assert "Shuffle" in set(result.scores["generator"])


def test_a_start_that_is_better_wins_and_its_judged_table_is_the_one_scored(tmp_path):
    diary, out = tmp_path / "diary", tmp_path / "run"
    run([stub(f"Blur[seconds=0,diary={diary}]")], out, dependent_table(600), tune=3)
    search, ((label, _), generated) = tuning(out).search, *records(out, "generate").items()
    assert search.objective == "net_utility"
    assert [trial.options for trial in search.trials] == [{}, {"blur": 1}, {"blur": 0}]
    assert search.chosen == {"blur": 0} and search.gain > search.gain_by_chance > 0
    assert generated.trial == 2
    assert len(diary.read_text().splitlines()) == sum(len(own.values) for own in search.trials)

    run([stub("Blur[blur=0]")], out, dependent_table(600))
    pd.testing.assert_frame_equal(table_of(out, label), table_of(out, "Blur[blur=0.0]"))


def test_the_paper_preset_has_its_own_space_and_objective_and_no_starts(tmp_path):
    run([stub("Blur")], tmp_path, tune=5, **PAPER)
    search = tuning(tmp_path).search
    assert [trial.options for trial in search.trials] == [{}, {"blur": 5}]
    assert search.objective == "global_utility"


def test_defaults_that_outlast_the_budget_are_fitted_once_and_in_full(tmp_path):
    diary = tmp_path / "diary"
    result = run([stub(f"Blur[seconds=1,diary={diary}]")], tmp_path / "run", tune="0.5s")
    assert diary.read_text() == "2.0 1.0\n"
    assert result.failed == 0 and tuning(tmp_path / "run").search.chosen == {}


def test_hung_defaults_are_ended_and_the_search_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(tuner, "IDLE_SECONDS", 0.5)
    monkeypatch.setattr(tuner, "TRIAL_SHARE", 0.5 / 3600)
    monkeypatch.setattr(tuner.Tuner, "_fold_limit", 60.0)
    result = run([stub("MayHang")], tmp_path, tune="1h", objective="shape")
    assert states(tuning(tmp_path)) == ["timeout", "ok"]
    assert result.failed == 0 and tuning(tmp_path).search.chosen == {"hangs": False}


def test_a_crashing_trial_is_ended_and_the_search_goes_on(tmp_path):
    run([stub("Bowl[trouble=crash]")], tmp_path, tune=3, objective="loss")
    assert states(tuning(tmp_path)) == ["failed", "ok", "ok"]
    assert tuning(tmp_path).search.chosen


def test_with_every_other_trial_hung_the_budget_ends_the_search_and_the_defaults_are_used(tmp_path):
    result = run([stub("Bowl[trouble=others]")], tmp_path, tune="3s")
    record = tuning(tmp_path)
    assert set(states(record)[1:]) <= {"timeout"} and record.search.chosen == {}
    assert result.failed == 0


def test_a_copy_wins_on_utility_but_is_not_chosen(tmp_path):
    run([stub("MayCopy")], tmp_path, dependent_table(1000), tune=10, objective="global_utility")
    search = tuning(tmp_path).search
    copy, honest = search.trials
    assert search.objective == "global_utility"
    assert copy.value < honest.value
    assert copy.verdict == "high" and copy.leak > 0.9 and honest.leak < 0.2
    assert search.chosen == {"copies": False}


def test_among_memorising_trials_alone_the_best_value_wins():
    trials = [Trial(number=0, options={}, memorises=True, value=value) for value in (2, 1, 3)]
    assert best_trial([*trials, Trial(number=3, options={}, state="failed")]) is trials[1]


def test_test_and_holdout_rows_sway_neither_the_settings_nor_the_table(tmp_path):
    table = dependent_table(300)
    loaded = resolve_datasets([table], "label")[0].load()
    indices = split_indices(loaded, "tabforge", 0, 0)
    unseen = np.concatenate([indices["test"], indices["holdout"]])
    changed = table.astype({"group": str})
    changed.loc[unseen, ["x", "y", "z"]] = changed.loc[unseen, ["x", "y", "z"]].abs() * 1.23456 + 9
    changed.loc[unseen[:20], "group"] = "new"
    changed.loc[unseen[20:30], "y"] = np.nan

    outcomes = []
    for name, frame in (("original", table), ("changed", changed.astype({"group": "category"}))):
        run([stub("Blur[seconds=0]"), "arf"], tmp_path / name, frame, tune=3)
        chosen = [found.search.chosen for found in records(tmp_path / name, "tune").values()]
        values = [
            [(trial.options, trial.value, trial.values) for trial in found.search.trials]
            for found in records(tmp_path / name, "tune").values()
        ]
        fits = records(tmp_path / name, "generate").values()
        tables = [
            pd.read_parquet(tmp_path / name / "tables" / f"{found.id}.parquet") for found in fits
        ]
        outcomes.append((chosen, values, pd.concat(tables)))
    assert outcomes[0][0][0]
    assert any(len(by_fold) > 1 for search in outcomes[0][1] for *_, by_fold in search)
    assert outcomes[0][:2] == outcomes[1][:2]
    pd.testing.assert_frame_equal(outcomes[0][2], outcomes[1][2], check_exact=True)


def test_repeats_are_tuned_apart_unless_the_papers_way_is_named(tmp_path):
    run([stub("Bowl")], tmp_path / "apart", tune=1, repeats=2)
    run([stub("Bowl")], tmp_path / "shared", tune=1, repeats=2, tune_mode="paper")
    apart = [tuning(tmp_path / "apart", repeat) for repeat in range(2)]
    shared = [tuning(tmp_path / "shared", repeat) for repeat in range(2)]
    assert apart[0].id != apart[1].id
    assert shared[0] == shared[1]
    defaults = [record.search.trials[0].values[0] for record in apart]
    assert shared[0].search.trials[0].values[0] == pytest.approx(np.mean(defaults))


def test_a_killed_search_keeps_its_trials_and_the_time_that_it_has_spent(tmp_path, toy_csv):
    out = tmp_path / "run"
    arguments = ("--generators", stub("Bowl"), "--datasets", toy_csv, "--preset", "quick")
    arguments += ("--metrics", "shape", "--tune", "1h", "--jobs", 1, "--out", out)

    def saved():
        return [json.loads(path.read_text()) for path in out.glob("tasks/*.trials")]

    process = command(*arguments)
    wait_until(lambda: any(len(found["trials"]) > 2 for found in saved()))
    process.kill()
    process.communicate()
    (checkpoint,) = saved()
    assert checkpoint["seconds"] > 0
    next(out.glob("tasks/*.trials")).write_text(json.dumps({**checkpoint, "seconds": 3600}))

    resumed = command(*arguments)
    resumed.communicate(timeout=120)
    assert resumed.returncode == 0
    assert tuning(out).search.trials == Checkpoint(**checkpoint).trials


def test_an_objective_can_be_any_metric_but_not_a_loss_that_is_missing(tmp_path):
    run([stub("Bowl")], tmp_path, tune=2, objective="shape")
    search = tuning(tmp_path).search
    assert search.objective == "shape"
    assert all(-1 <= trial.value < -0.7 for trial in search.trials)
    with pytest.raises(BenchError, match="no validation loss"):
        run([stub("MayCopy")], tmp_path, tune=2, objective="loss")


def test_a_search_that_a_limit_cut_short_is_repeated_under_a_wider_one(tmp_path):
    slow = [stub("Bowl[trouble=always]")]
    run(slow, tmp_path, tune=1, time_limit="0.5s")
    assert tuning(tmp_path).search.used_defaults and "defaults" in tuning(tmp_path).reason
    run(slow, tmp_path, tune=1, time_limit="1h")
    assert states(tuning(tmp_path)) == ["ok"]


def test_on_a_tiny_table_no_trial_passes_and_a_copier_does_not_win(tmp_path):
    run([stub("MayCopy")], tmp_path, dependent_table(20), tune=2, objective="shape")
    record = tuning(tmp_path)
    assert [trial.verdict for trial in record.search.trials] == ["high", "unknown"]
    assert record.search.chosen == {"copies": False} and "unknown" in record.reason


def test_a_verdict_that_is_unknown_never_passes():
    verdicts = ("high", "unknown", "moderate")
    trials = [Trial(number=n, options={}, value=n, verdict=own) for n, own in enumerate(verdicts)]
    assert best_trial(trials) is trials[2]


def test_net_utility_is_an_objective(tmp_path):
    run([stub("MayCopy")], tmp_path, dependent_table(600), tune=2, objective="net_utility")
    copy, _ = tuning(tmp_path).search.trials
    assert (copy.objective, copy.value) == ("net_utility", pytest.approx(0))
