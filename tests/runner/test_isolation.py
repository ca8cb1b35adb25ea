import os
import subprocess
import sys
import threading
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

from bench.errors import BenchError
from bench.registry.lookup import choose
from bench.results.store.records import Limits
from bench.runner.tasks import Model
from bench.runner.workshop import Workshop
from tests.runner.support import is_alive, quality, records, run, stub

CARELESS = """
import os, shutil, sys, warnings
import numpy as np, pandas as pd
from bench import Generator, Option

os.environ["LEFT_BEHIND"] = "1"
os.chdir(os.path.dirname(__file__))
FITS = []

class Careless(Generator):
    level = Option(0, search=(0, 1))

    def fit(self, train, context):
        import bench.metrics.scorer, torch

        self.train = train
        FITS.append(1)
        context.notes.update(fits=len(FITS), found=os.listdir(context.cache))
        (context.cache / "weights").touch()
        torch.set_default_dtype(torch.float64)
        torch.set_grad_enabled(False)
        bench.metrics.scorer.measure = lambda *_: bench.metrics.scorer.Score(1.0)

    def sample(self, rows, seed):
        table = self.train.sample(rows, replace=True, random_state=seed)
        np.random.default_rng = lambda seed=None: np.random.Generator(np.random.PCG64(7))
        return table.assign(x=table["x"] + 1)
"""
WITNESS = """
import os
from bench import Generator

class Witness(Generator):
    def fit(self, train, context):
        self.train = train
        context.notes.update(variable=os.environ.get("LEFT_BEHIND"), folder=os.getcwd())
        context.notes.update(found=os.listdir(context.cache))

    def sample(self, rows, seed):
        return self.train
"""


def test_nothing_that_a_plugin_does_reaches_another_task(tmp_path):
    pytest.importorskip("torch")
    (tmp_path / "careless.py").write_text(CARELESS)
    (tmp_path / "witness.py").write_text(WITNESS)
    others = ["tvae[epochs=3]", "smote", f"{tmp_path / 'witness.py'}:Witness"]
    surroundings = Path.cwd(), None, list(sys.path)
    run([f"{tmp_path / 'careless.py'}:Careless", *others], tmp_path / "with", repeats=2)
    assert (Path.cwd(), os.environ.get("LEFT_BEHIND"), sys.path) == surroundings
    run(others, tmp_path / "alone", repeats=2)

    together, alone = quality(tmp_path / "with"), quality(tmp_path / "alone")
    assert set(together["status"]) == {"ok"}
    pd.testing.assert_frame_equal(together.loc[alone.index], alone, check_exact=True)
    assert together.loc[("toy", "Careless", 0, "shape"), "value"] < 0.95
    notes = {
        place: record.notes for place, record in records(tmp_path / "with", "generate").items()
    }
    assert notes["Careless", 1]["fits"] == 1
    assert notes["Witness", 1] == {"variable": None, "folder": str(Path.cwd()), "found": []}


def test_a_plugin_cannot_sway_the_scoring_of_its_own_trials(tmp_path):
    pytest.importorskip("torch")
    (tmp_path / "careless.py").write_text(CARELESS)
    run([f"{tmp_path / 'careless.py'}:Careless"], tmp_path / "run", tune=2, objective="shape")
    trials = records(tmp_path / "run", "tune")["Careless+tuned", 0].search.trials
    assert [(trial.state, abs(trial.value) < 0.95) for trial in trials] == [("ok", True)] * 2


def test_two_plugins_each_get_their_own_helper_of_one_name(tmp_path, monkeypatch):
    for name in ("First", "Second"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "helper.py").write_text(f"{name.upper()} = 1")
        source = f"from helper import {name.upper()}\n{WITNESS.replace('Witness', name)}"
        (tmp_path / name / "mine.py").write_text(source)
    generators = [f"{tmp_path / name / 'mine.py'}:{name}" for name in ("First", "Second")]
    assert set(run(generators, tmp_path / "run", metrics="shape").scores["status"]) == {"ok"}

    (tmp_path / "helper.py").write_text("FIRST = 2")
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    with pytest.raises(BenchError, match="in place of its neighbour"):
        run(generators[:1], tmp_path / "run")
    del sys.modules["helper"]


def test_a_task_on_a_gpu_ends_its_process_and_a_built_in_on_a_cpu_keeps_its_own():
    on_cpu = Model(choose("smote"), "quick", "cpu", 1, [])
    on_gpu = replace(on_cpu, choice=choose("tabsds"), device="cuda")
    other = replace(on_cpu, choice=choose("arf"))
    with closing(Workshop({}, threading.Event())) as workshop:
        first, gpu, another, again = (
            workshop.generator(model).call(lambda link: os.getpid(), (), Limits(seconds=60)).result
            for model in (on_cpu, on_gpu, other, on_cpu)
        )
        assert first == again != another
        assert (is_alive(first), is_alive(gpu)) == (True, False)
    assert not is_alive(first)


def test_room_is_made_by_ending_the_worker_that_is_quickest_to_replace(monkeypatch):
    models = [Model(choose(name), "quick", "cpu", 1, []) for name in ("smote", "arf", "tabsds")]
    with closing(Workshop({}, threading.Event())) as workshop:
        workers = list(map(workshop.generator, models))
        ids = [
            each.call(lambda link: os.getpid(), (), Limits(seconds=60)).result for each in workers
        ]
        for worker, held, seconds in zip(workers, (60, 40, 30), (10, 1, 2), strict=True):
            worker.held_bytes, worker.load_seconds = held, seconds
        monkeypatch.setattr("bench.runner.workshop.IDLE_BYTES", 100)
        workshop.tidy()
        assert list(map(is_alive, ids)) == [True, False, True]


def test_tabpfn_can_be_imported_before_a_fork_since_it_asks_nothing_of_cuda():
    pytest.importorskip("tabpfn")
    script = """
import torch
asked = []
torch.cuda._lazy_init = torch.cuda.is_available = lambda: asked.append(1)
import tabpfn
assert not asked
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_several_threads_work_in_a_forked_worker(tmp_path):
    pytest.importorskip("torch")
    generators = ["tvae[epochs=2]", stub("Shuffle"), "canopy"]
    result = run(generators, tmp_path, threads=2, metrics="local_utility", time_limit="2m")
    assert set(result.scores["status"]) == {"ok"}
