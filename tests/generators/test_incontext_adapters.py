"""Each adapter through its makers' library, on a tiny checkpoint in the released format."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from bench.errors import BenchError
from bench.generators import embedded
from bench.registry.check import check
from bench.registry.environments import environment_python
from bench.registry.lookup import choose
from tests.tables import dependence, dependent_table, fitted_on

torch = pytest.importorskip("torch")

from tests.generators import tiny_predictors  # noqa: E402


def on_tiny_weights(name, library, folder, **options):
    choice = choose(name)
    if fix := choice.missing_extra():
        pytest.skip(fix)
    generator = choice.load()
    paths = [folder / file for file in generator.release.files]
    if generator.requirements:
        python = environment_python(generator.requirements)
        subprocess.run([python, "-P", tiny_predictors.__file__, library, *paths], check=True)
    else:
        torch.manual_seed(0)
        getattr(tiny_predictors, library)(*paths)
    return choice.with_options({"weights": str(folder), **options})


@pytest.mark.parametrize(
    ("name", "library"),
    [
        ("tabpfn-ar", "tabpfn"),
        ("tabebm", "tabpfn"),
        ("tabicl-ar", "tabicl"),
        pytest.param("tabdpt-ar", "tabdpt", marks=pytest.mark.slow),
        pytest.param("mitra-ar", "mitra", marks=pytest.mark.slow),
        pytest.param("limix-ar", "limix", marks=pytest.mark.slow),
    ],
)
def test_an_adapter_keeps_the_contract(name, library, tmp_path, device):
    choice = on_tiny_weights(name, library, tmp_path)
    assert choice.prepare("quick") is None
    assert {
        outcome.case: outcome.problem for outcome in check(choice, device) if outcome.problem
    } == {}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "options"),
    [("tabicl", {}), ("tabdpt", {"neighbours": 16}), ("mitra", {"n_estimators": 2}), ("limix", {})],
)
def test_the_paper_preset_draws_with_ensembles_and_retrieval(name, options, tmp_path):
    choice = on_tiny_weights(f"{name}-ar", name, tmp_path, **options)
    sample = fitted_on(choice.build("paper"), dependent_table(60)).sample(33, 0)
    assert sample["x"].nunique() > 20


def test_tabicl_reads_each_file_once_and_draws_what_reloading_would(tmp_path, monkeypatch):
    choice, loads, load = on_tiny_weights("tabicl-ar", "tabicl", tmp_path), [], torch.load
    monkeypatch.setattr(torch, "load", lambda path, **how: loads.append(path) or load(path, **how))
    sample = fitted_on(choice.build("quick"), dependent_table(40)).sample(20, 0)
    assert len(loads) == len(set(loads)) == 2
    monkeypatch.setattr("bench.generators.tabicl_ar.cache", lambda function: function)
    assert fitted_on(choice.build("quick"), dependent_table(40)).sample(20, 0).equals(sample)
    assert len(loads) > 4


@pytest.mark.slow
def test_mitra_needs_its_weights_only_once(tmp_path):
    choice = on_tiny_weights("mitra-ar", "mitra", tmp_path, n_estimators=2)
    fitted = fitted_on(choice.build("quick"), dependent_table(40))
    sample = fitted.sample(20, 0)
    (tmp_path / "model.safetensors").unlink()
    assert fitted.sample(20, 0).equals(sample)


def test_a_network_that_tabpfn_shares_is_left_as_it_was(monkeypatch):
    loading = pytest.importorskip("tabpfn.model_loading")
    from bench.generators.tabforge.embeddings import FrozenEncoder
    from bench.toolkit.incontext.tabpfn_network import Network

    monkeypatch.setenv("TABPFN_MODEL_CACHE_SIZE", "2")
    monkeypatch.setattr(loading, "_BUILT_MODEL_CACHE", type(loading._BUILT_MODEL_CACHE)())
    path, rows, labels = embedded.model_path("classifier"), torch.randn(20, 3), torch.arange(12) % 2

    def shared_logits():
        model = loading.load_model(path=path, estimator_type="classifier")[0]
        return model(rows[:, None], labels.float())

    before = shared_logits()
    first, second = (Network(path, "classifier", "cpu") for _ in range(2))
    FrozenEncoder(path, "classifier", 1, "cpu").scramble()
    assert shared_logits().equal(before)
    assert first.logits(rows[:12], labels, rows[12:]).equal(
        second.logits(rows[:12], labels, rows[12:])
    )


def test_a_checkpoint_that_holds_code_is_refused_and_never_run(tmp_path, monkeypatch):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    choice = on_tiny_weights("tabebm", "tabpfn", tmp_path)
    torch.save({"config": Payload()}, tmp_path / choice.load().release.files[0])
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    with pytest.raises(BenchError, match="Download it again"):
        fitted_on(choice.build("quick"), dependent_table(40))
    assert not (tmp_path / "ran").exists()


def test_the_direct_network_agrees_with_the_tabpfn_estimators(monkeypatch):
    tabpfn = pytest.importorskip("tabpfn")
    from bench.toolkit.incontext.tabpfn_network import Network

    monkeypatch.setattr(f"{Network.__module__}.computes_in_bfloat16", lambda device: False)
    rng = np.random.default_rng(0)
    inputs, queries = rng.uniform(-1, 1, (2, 60, 3))
    plain = {"PREPROCESS_TRANSFORMS": [{"name": "none"}], "FEATURE_SHIFT_METHOD": None}
    plain["CLASS_SHIFT_METHOD"] = None
    shared = {"n_estimators": 1, "inference_config": plain, "inference_precision": torch.float32}

    path, labels = embedded.model_path("classifier"), np.digitize(inputs[:, 0], [-0.3, 0.3])
    theirs = tabpfn.TabPFNClassifier(model_path=path, device="cpu", **shared).fit(inputs, labels)
    ours = Network(path, "classifier", "cpu").classify(inputs, labels, queries)
    np.testing.assert_allclose(ours, theirs.predict_proba(queries), atol=0.01)

    path, values = embedded.model_path("regressor"), 50 + 10 * inputs.sum(axis=1)
    theirs = tabpfn.TabPFNRegressor(model_path=path, device="cpu", **shared).fit(inputs, values)
    edges, masses = Network(path, "regressor", "cpu").regress(inputs, values, queries)
    np.testing.assert_allclose(masses @ (edges[1:] + edges[:-1]) / 2, theirs.predict(queries), 0.01)


@pytest.mark.parametrize("is_tiled", [False, True])
@pytest.mark.parametrize(("is_half", "tolerance"), [(False, 1e-5), (True, 0.02)])
def test_our_blocks_give_the_librarys_logits(is_half, tolerance, is_tiled, tmp_path, monkeypatch):
    """With features in groups of three, as in the released network."""
    loading = pytest.importorskip("tabpfn.model_loading")
    from bench.toolkit.incontext.tabpfn_network import Network

    monkeypatch.setattr(f"{Network.__module__}.computes_in_bfloat16", lambda device: is_half)
    monkeypatch.setattr("bench.toolkit.incontext.tabpfn_tiles.WIDEST", 64 * is_tiled)
    torch.manual_seed(0)
    tiny_predictors.tabpfn(path := tmp_path / "v2.5.ckpt")
    rows, labels = torch.randn(50, 7), torch.arange(30.0) % 3
    model = loading.load_model(path=path, estimator_type="classifier")[0]
    theirs = model(rows[:, None], labels)[:, 0].detach()
    ours = Network(path, "classifier", "cpu").logits(rows[:30], labels, rows[30:])
    assert theirs.std(0).max() > 5 * tolerance
    torch.testing.assert_close(ours, theirs, atol=tolerance, rtol=0)


@pytest.mark.parametrize("name", ["tabpfn-ar-mini", "tabebm-mini"])
def test_the_embedded_weights_keep_every_kind_of_dependence(name):
    pytest.importorskip("tabpfn")
    fitted = fitted_on(choose(name).build("quick"), dependent_table(240), "label")
    assert min(dependence(fitted.sample(200, 0)).values()) > 0.6
