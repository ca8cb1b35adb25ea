import os
import signal

import pandas as pd
import pytest

from bench.results.store.folder import RunFolder
from tests.runner.support import command, is_alive, quality, records, run, stub, wait_until
from tests.tables import dependent_table

FAULTS = {
    "raise": ("failed", "fit", "RuntimeError: boom"),
    "exit": ("failed", "fit", "SystemExit"),
    "kill": ("failed", "fit", "signal 9"),
    "segfault": ("failed", "fit", "signal 11"),
    "allocate": ("memory", "fit", "300 MB"),
    "hang": ("timeout", "sample", "stopped after"),
    "infinite": ("invalid", "sample", "infinite"),
    "foreign": ("invalid", "sample", "level"),
    "short": ("invalid", "sample", "89 of the 90 rows"),
}


def test_a_misbehaving_generator_costs_only_its_own_task(tmp_path):
    generators = [stub(f"Faulty[fault={fault}]") for fault in [*FAULTS, "none"]]
    result = run(generators, tmp_path, time_limit="4s", memory_limit="300M", jobs=2)

    generated = records(tmp_path, "generate")
    statuses = result.scores.groupby("generator")["status"].agg(set)
    for fault, (status, phase, reason) in FAULTS.items():
        record = generated[f"Faulty[fault={fault}]", 0]
        assert (record.status, record.phase) == (status, phase), fault
        assert reason in record.reason
        assert record.seconds > 0
        assert "misbehave" in record.log
        assert statuses[f"Faulty[fault={fault}]"] == {status}
    assert statuses["Faulty[fault=none]"] == {"ok"}
    assert (result.failed, result.unfinished) == (len(FAULTS), 0)
    assert len(result.scores) == 2 * (len(generators) + 3)


def test_the_folder_holds_no_real_cell_even_from_an_error(tmp_path):
    table = dependent_table(300)
    table["x"] = (table["x"] + 77001).round(3)
    table["group"] = table["group"].cat.rename_categories(["Ward Alpha", "Ward Beta", "Ward Gamma"])
    run([stub("Faulty[fault=quote]")], tmp_path, table)

    record = records(tmp_path, "generate")["Faulty[fault=quote]", 0]
    assert "cannot use" in record.reason
    assert record.reason.count("<cell>") == 6  # Five cells, one of two words.
    for text in (record.reason, record.log, (tmp_path / "scores.csv").read_text()):
        assert "Ward" not in text
        assert "7700" not in text
    assert not list(tmp_path.rglob("*.parquet"))
    assert {path.suffix for path in tmp_path.rglob("*.*")} <= {".json", ".csv", ""}


def test_a_fit_that_meets_its_deadline_says_so_and_is_redone_under_a_new_limit(tmp_path):
    run([stub("Patient")], tmp_path, time_limit="2s")
    first = records(tmp_path, "generate")["Patient", 0]
    assert first.notes == {"stopped_at_deadline": True}

    run([stub("Patient")], tmp_path, time_limit="2.5s")
    second = records(tmp_path, "generate")["Patient", 0]
    assert (second.status, second.request.limits.seconds) == ("ok", 2.5)


@pytest.mark.parametrize(("sent", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_an_interrupted_run_leaves_no_worker_and_resumes_to_the_same_scores(
    tmp_path, toy_csv, sent, code
):
    gate, pids = tmp_path / "gate", tmp_path / "gate.pids"
    generators = f"{stub('Shuffle')},{stub(f'Gated[gate={gate}]')}"
    arguments = ("--generators", generators, "--datasets", toy_csv, "--repeats", 2)
    arguments += ("--metrics", "shape,trend")
    out = tmp_path / "interrupted"
    gate.touch()
    process = command(
        *arguments,
        *("--jobs", 1, "--out", out),
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_until(lambda: pids.exists() and pids.read_text())

    rival = command(*arguments, "--out", out)
    assert "Another run is using" in rival.communicate()[1]
    assert rival.returncode == 2

    os.kill(process.pid, sent)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == code
    wait_until(lambda: not any(map(is_alive, map(int, pids.read_text().split()))))
    folder = RunFolder(out)
    assert set(folder.scores(folder.read_manifest())["status"]) == {"ok"}

    gate.unlink()
    resumed = command(*arguments, "--jobs", 1, "--out", out)
    undisturbed = command(*arguments, "--jobs", 2, "--out", tmp_path / "undisturbed")
    assert "6 experiments to do" in resumed.communicate()[1]
    undisturbed.communicate()
    assert (resumed.returncode, undisturbed.returncode) == (0, 0)
    pd.testing.assert_frame_equal(quality(out), quality(tmp_path / "undisturbed"), check_exact=True)
