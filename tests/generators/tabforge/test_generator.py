import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.torch import load_file
from tabpfn.model_loading import ModelSource

from bench.errors import BenchError, Unavailable
from bench.generators.tabforge import TabForge, TabForgeMini
from bench.generators.tabforge.embeddings import FrozenEncoder
from bench.generators.tabforge.fitting import LOSS_ROWS
from bench.generators.tabforge.releases import ENCODERS
from bench.neighbours import Index
from bench.registry.lookup import choose, resolve_generators
from bench.runner.study import Study
from tests.tables import dependence, dependent_table, fitted_on

SHORT = {"denoiser_steps": 60, "decoder_steps": 100, "batch_size": 64, "folds": 2}


def brief(kind=TabForgeMini, **options):
    return kind().configure("quick", **{**kind.check_options, **options})


def share_nearer_training(synthetic, table):
    """Among as many training rows as unseen ones."""
    reference = pd.concat([table[:300], dependent_table(300, seed=9)])[["x", "y", "z"]]
    scaled = [
        (rows[["x", "y", "z"]] / reference.std()).to_numpy() for rows in (synthetic, reference)
    ]
    return (Index(scaled[1]).search(scaled[0])[1] < 300).mean()


def test_rows_from_noise_keep_the_dependence_and_copy_nothing():
    table = dependent_table(400)
    generator = TabForgeMini().configure(**SHORT)
    synthetic = fitted_on(generator, table, "label").sample(500, 0)
    assert min(dependence(synthetic).values()) > 0.8
    assert share_nearer_training(synthetic, table) < 0.58


def test_the_authors_start_is_flagged_and_stays_nearer_the_training_rows():
    assert choose("tabforge-mini[start=train]").card.reads_training_rows
    assert choose("tabforge-mini[start=noise]").card.reads_training_rows is False
    table = dependent_table(400)
    generator = TabForgeMini().configure(**SHORT, start="train", sampling_steps=2)
    assert share_nearer_training(fitted_on(generator, table, "label").sample(500, 0), table) > 0.6


@pytest.mark.parametrize("target", ["label", "y", None])
def test_tabforge_fits_from_files_in_the_released_formats(released, target):
    generator = brief(TabForge, weights=str(released), encoder_layers=2)
    assert TabForge.unavailable(generator.chosen()) is None
    synthetic = fitted_on(generator, dependent_table(60), target).sample(20, 0)
    assert synthetic.shape == (20, 5)
    assert synthetic.notna().all(axis=None)


def test_tabforge_can_cut_its_tokens_to_components_too(released):
    options = {"weights": str(released), "encoder_layers": 1, "pretrained": False, "components": 2}
    synthetic = fitted_on(brief(TabForge, **options), dependent_table(40), "label").sample(20, 0)
    assert synthetic["x"].nunique() > 1


@pytest.mark.parametrize(
    "options",
    [
        {"pretrained": False},
        {"pretrained": False, "components": 0},
        {"pretrained": False, "components": 1},
        {"encoder_layers": 1},
        {"decoder_layers": 0},
        {"decoder_layers": 3},
        {"decoder_input": "clean"},
        {"decoder_input": "noised"},
        {"label": "hidden"},
        {"optimiser": "adamw"},
        {"solver": "euler"},
    ],
    ids=str,
)
def test_each_ablation_changes_the_rows(options):
    usual, changed = (
        fitted_on(brief(**chosen), dependent_table(40), "label").sample(20, 0)
        for chosen in ({}, options)
    )
    assert not usual.equals(changed)


def test_more_than_ten_classes_all_come_back():
    table = dependent_table(200).assign(label=pd.Categorical((np.arange(200) % 25).astype(str)))
    assert fitted_on(brief(), table, "label").sample(400, 0)["label"].nunique() == 25


def test_embeddings_are_cached_and_sampling_needs_no_encoder(tmp_path, monkeypatch):
    table = dependent_table(40)
    expected = fitted_on(brief(), table, "label").sample(20, 0)
    fitted_on(brief(), table, "label", cache=tmp_path)
    fitted_on(brief(pretrained=False, encoder="scrambled"), table, "label", cache=tmp_path)
    assert len(list(tmp_path.iterdir())) == 2
    monkeypatch.delattr(FrozenEncoder, "read")
    notes = {}
    again = fitted_on(brief(), table, "label", cache=tmp_path, notes=notes)
    assert again.sample(20, 0).equals(expected)
    assert notes["reused_seconds"] > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"encoder": "scrambled"}, "pretrained=false"),
        ({"components": 2}, "pretrained with components=4"),
        ({"pretrained": False, "components": 65}, "at most 64"),
        ({"backbone": "absent.safetensors"}, "absent.safetensors"),
    ],
)
def test_options_that_do_not_fit_the_weights_are_refused(options, message):
    with pytest.raises(BenchError, match=message):
        fitted_on(brief(**options), dependent_table(40), "label")


def test_a_wide_table_is_declined_before_any_weights_are_read(monkeypatch):
    monkeypatch.delattr(FrozenEncoder, "__init__")
    with pytest.raises(Unavailable, match=r"at most 4 columns.*max_columns"):
        fitted_on(brief(max_columns=4), dependent_table(40), "label")


def test_only_the_rows_that_the_fit_reads_are_embedded(tmp_path):
    generator = brief(denoiser_steps=5, batch_size=8, context_rows=16)
    fitted_on(generator, dependent_table(4000), "label", cache=tmp_path)
    (stored,) = tmp_path.iterdir()
    assert len(load_file(stored)["embeddings"]) == 5 * 8 + LOSS_ROWS


def test_a_backbone_of_another_width_is_refused(released):
    with pytest.raises(BenchError, match="width 24"):
        fitted_on(brief(backbone=str(released / "checkpoint.pt")), dependent_table(40), "label")


def test_without_weights_it_gives_the_steps_and_terms_and_loads_no_model(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    script = (
        "import sys; from bench.registry.lookup import choose;"
        "print(choose('tabforge').unavailable(), 'torch' in sys.modules)"
    )
    said = subprocess.check_output([sys.executable, "-c", script], text=True)
    for part in ("Prior-Labs/tabpfn_2_5", "XiangjianJiang/TabFORGE", "non-commercial"):
        assert part in said
    assert said.endswith("False\n")
    assert not list(tmp_path.iterdir())


def test_the_hub_files_are_ones_that_the_tabpfn_package_lists():
    sources = [
        getattr(ModelSource, f"get_{role}_{version}")()
        for role in ("classifier", "regressor")
        for version in ("v2", "v2_5")
    ]
    listed = {(source.repo_id, name) for source in sources for name in source.filenames}
    ours = [
        source.release for files in ENCODERS.values() for source in files if source.folder is None
    ]
    assert {(release.repository, name) for release in ours for name in release.files} <= listed


@pytest.mark.parametrize(
    "path",
    sorted(Path(__file__).parents[3].glob("studies/tabforge-*.toml")),
    ids=lambda path: path.stem,
)
def test_each_study_names_valid_variants(path):
    study = Study.of({"config": path})
    swept = [
        choose(sweep.generator).with_options({sweep.option: v})
        for sweep in study.sweep
        for v in sweep.values
    ]
    assert len(resolve_generators([*(study.generators or ()), *swept])) >= 2
