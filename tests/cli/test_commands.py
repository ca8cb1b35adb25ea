import json
import subprocess
import sys

import pandas as pd
import pytest

from bench.cli.main import COMMANDS, main
from bench.metrics.registry import resolve_metrics
from tests.runner.support import stub


def test_a_run_writes_every_score_a_leaderboard_and_a_report(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    generators = f"smote,{stub('Faulty[fault=raise]')}"
    arguments = ["run", "--generators", generators, "--datasets", "penguins", "--preset", "quick"]
    assert main(arguments) == 1

    out, printed = tmp_path / "runs" / "penguins-quick", capsys.readouterr()
    assert "smote" in printed.out
    assert str(out / "report" / "index.html") in printed.out
    assert "RuntimeError: boom" in printed.err
    scores = pd.read_csv(out / "scores.csv")
    assert list(scores)[:6] == ["dataset", "generator", "repeat", "metric", "value", "status"]
    assert len(scores) == 5 * len(resolve_metrics(None))
    values = scores.pivot(index="generator", columns="metric", values="value")
    assert values.loc["real-train", ["shape", "authenticity", "global_utility"]].tolist() == [
        1,
        0,
        1,
    ]
    assert values.loc["smote", "global_utility"] > values.loc["independent", "global_utility"] + 0.2
    assert {"generator", "metric", "adtm"} <= set(pd.read_csv(out / "report" / "leaderboard.csv"))

    built = (out / "report" / "index.html").stat().st_mtime_ns
    assert main(arguments) == 1
    assert (out / "report" / "index.html").stat().st_mtime_ns == built

    capsys.readouterr()
    assert main(["status", str(out)]) == 0
    status = capsys.readouterr().out
    assert "5 of 5 experiments finished" in status
    assert "Faulty[fault=raise]: failed: RuntimeError: boom" in status


@pytest.mark.parametrize(
    ("what", "member"), [("generators", "real-train"), ("datasets", "credit"), ("metrics", "dcr")]
)
def test_lists_have_names_as_json_and_as_text(what, member, capsys):
    assert main(["list", what, "--json"]) == 0
    assert member in [entry["name"] for entry in json.loads(capsys.readouterr().out)]
    assert main(["list", what]) == 0
    assert f"\n{member} " in capsys.readouterr().out


def test_generators_are_listed_with_what_they_were_checked_against(capsys):
    assert main(["list", "generators", "--json"]) == 0
    cards = {entry["name"]: entry for entry in json.loads(capsys.readouterr().out)}
    assert cards["tvae"]["checked_against"].startswith("sdv") and cards["tvae"]["departure"]
    assert cards["great"]["checked_against"] == "not checked"
    assert main(["list", "generators"]) == 0
    assert "arfpy 0.1.1" in capsys.readouterr().out


def test_options_are_listed_with_their_defaults_and_ranges(capsys):
    assert main(["list", "options", stub("Bowl"), "--json"]) == 0
    level = json.loads(capsys.readouterr().out)[0]
    assert (level["name"], level["standard"], level["search"]) == ("level", 3.0, "-3 to 3")


def test_check_passes_a_sound_generator_and_fails_another(capsys):
    assert main(["check", stub("Resample")]) == 0
    assert main(["check", stub("Faulty[fault=short]")]) == 1
    assert "FAIL  40 rows: InvalidOutput" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("rnu", "Did you mean run"),
        ("run --datasets demo", "Name the generators"),
        ("run --generators smot --datasets demo", "Did you mean smote"),
        ("run --generators smote --datasets dmeo", "Did you mean demo"),
        ("run --generators smote --datasets absent.csv", "absent.csv"),
        ("run --generators smote --datasets demo --repeats 0", "repeats"),
        ("status nowhere", "not a run folder"),
        ("list generator", "Did you mean generators"),
        ("check real-holdout", "reference"),
    ],
)
def test_a_wrong_request_exits_2_with_one_message(
    arguments, message, capsys, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    assert main(arguments.split()) == 2
    printed = capsys.readouterr()
    assert message in printed.err
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert not list(tmp_path.iterdir())


def test_help_imports_no_numerical_library():
    script = f"""
import contextlib, sys
from bench.cli.main import main
for arguments in [[], *([name] for name in {list(COMMANDS)})]:
    with contextlib.suppress(SystemExit):
        main([*arguments, "--help"])
assert not {{"numpy", "pandas", "torch"}} & set(sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("usage:") == len(COMMANDS) + 1
