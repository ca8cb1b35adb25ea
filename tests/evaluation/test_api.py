import json
import subprocess
import sys

import pandas as pd
import pytest

import bench
from bench.cli.main import main
from bench.metrics.fidelity import shapes
from bench.metrics.privacy.verdict import AUDIT
from tests.metrics.helpers import NAMES, mixed_table, values

ROLES = ("real", "synthetic", "test", "holdout")
TABLES = {role: mixed_table(150, seed, gaps=0.03) for seed, role in enumerate(ROLES)}
REAL, SYNTHETIC, TEST, HOLDOUT = TABLES.values()


@pytest.fixture
def files(tmp_path):
    for role, frame in TABLES.items():
        frame.to_csv(tmp_path / f"{role}.csv", index=False)
    return {role: str(tmp_path / f"{role}.csv") for role in ROLES}


def command(files, *more, roles=ROLES):
    return ["evaluate", *(f"--{role}={files[role]}" for role in roles), *more]


def test_frames_files_and_the_command_agree_with_the_scorer(files, capsys):
    expected = values(REAL, SYNTHETIC, target="colour", test=TEST, holdout=HOLDOUT)
    assert bench.evaluate(**TABLES, target="colour") == expected
    assert bench.evaluate(**files, target="colour") == expected
    assert main(command(files, "--target=colour", "--json")) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out) == expected
    assert "tstr_rmse is undefined: applies to regression only" in printed.err


def test_each_metric_says_which_input_it_lacks():
    result = bench.evaluate(REAL, SYNTHETIC)
    assert list(result) == NAMES
    needs = {
        flag: {name for name, reason in result.reasons.items() if flag in reason}
        for flag in ("--holdout", "--test", "--target")
    }
    assert needs["--holdout"] == {"dcr_share", "membership_auc", "detection_auc", "leak", *AUDIT}
    assert needs["--target"] == {"local_utility", "tstr_auroc", "tstr_f1", "tstr_rmse"}
    assert needs["--test"] == needs["--target"] | {"global_utility", "utility_gain", "net_utility"}
    assert set(result.reasons) == needs["--holdout"] | needs["--test"]
    assert set(result.details["shape"]["columns"]) == set(REAL)


def test_a_copy_saved_in_another_format_and_order_is_still_a_copy(files):
    other = REAL.astype({"colour": object})[::-1][REAL.columns[::-1]]
    result = bench.evaluate(files["real"], other, metrics="shape, exact_match,dcr")
    assert result == {"shape": 1, "exact_match": 1, "dcr": 0}


@pytest.mark.parametrize(
    ("tables", "name", "cause"),
    [
        ({"test": REAL}, "global_utility", "repeat the real rows"),
        ({"test": pd.concat([REAL[:60], TEST[:60]])}, "global_utility", "repeat the real rows"),
        ({"test": SYNTHETIC}, "global_utility", "are in the synthetic table"),
        ({"test": TEST, "validation": TEST}, "global_utility", "repeat the validation rows"),
        ({"holdout": REAL[:50]}, "dcr_share", "repeat the real rows"),
    ],
)
def test_rows_that_were_trained_on_are_never_tested_on(tables, name, cause):
    result = bench.evaluate(REAL, SYNTHETIC, metrics=[name, "shape"], **tables)
    assert result[name] is None and cause in result.reasons[name]
    assert result["shape"] > 0.8


def test_a_tables_own_duplicates_are_not_mistaken_for_overlap():
    tables = {role: mixed_table(200, seed, coarse=True) for seed, role in enumerate(ROLES)}
    assert bench.evaluate(**tables, metrics=["global_utility", "dcr_share"]).reasons == {}


def test_a_cost_appears_only_when_named():
    assert "fit_seconds" not in bench.evaluate(REAL, SYNTHETIC, metrics="all")
    assert (
        "bench run" in bench.evaluate(REAL, SYNTHETIC, metrics="fit_seconds").reasons["fit_seconds"]
    )


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--metrics=shpe", "Did you mean shape?"),
        ("--target=color", "Did you mean colour?"),
        ("--panel=fats", "Did you mean fast?"),
        ("--threads=0", "equal to 1"),
        ("--test=absent.csv", "absent.csv"),
    ],
)
def test_a_wrong_request_exits_with_its_fix(files, capsys, option, message):
    assert main(command(files, option)) == 2
    printed = capsys.readouterr()
    assert message in printed.err and not printed.out


def test_the_table_points_out_copying(files, capsys):
    assert main(command(files | {"synthetic": files["real"]})) == 0
    table, verdict = capsys.readouterr().out.split("\n\n")
    lines = {line.split()[0]: line for line in table.splitlines()}
    assert "strongest" in lines["attack_auc"] and "--target" in lines["local_utility"]
    assert verdict.startswith("Privacy risk: high. The table copies real rows")


def test_a_failed_metric_is_null_and_exits_with_one(files, capsys, monkeypatch):
    monkeypatch.setattr(shapes, "shape", lambda comparison: 1 / 0)
    assert main(command(files, "--metrics=shape,exact_match", "--json")) == 1
    assert json.loads(capsys.readouterr().out) == {"shape": None, "exact_match": 0}


def test_a_fresh_process_gives_the_same_values_without_slow_imports(files):
    code = (
        f"import bench, json, sys; result = bench.evaluate(**{files!r}, target='colour');"
        "print(json.dumps([result, list(sys.modules)]))"
    )
    result, loaded = json.loads(subprocess.check_output([sys.executable, "-c", code]))
    assert result == bench.evaluate(**files, target="colour")
    assert not {"sklearn", "torch", "scipy.stats"} & set(loaded)


@pytest.mark.parametrize("role", ["real", "validation"])
def test_a_copy_that_lost_its_last_digits_is_still_a_copy(role):
    given = {"real": REAL, "validation": TEST}
    copy = given[role].assign(size=[float(f"{size:.15g}") for size in given[role]["size"]])
    assert (copy["size"] != given[role]["size"]).mean() > 0.5
    assert bench.evaluate(**given, synthetic=copy, metrics="exact_match") == {"exact_match": 1}
    moved = copy.assign(size=copy["size"].fillna(0) * (1 + 1e-9))
    assert bench.evaluate(**given, synthetic=moved, metrics="exact_match") == {"exact_match": 0}
