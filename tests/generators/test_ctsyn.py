import numpy as np
import pandas as pd
import pytest

from bench.cli.main import main
from bench.errors import BenchError, Unavailable
from bench.generators.ctsyn import CtSyn
from bench.registry.check import check
from bench.registry.lookup import choose
from tests.tables import dependence, dependent_table, fitted_on

pytest.importorskip("transformers")

from bench.generators.ctsyn.pretraining import pretrain_ctsyn
from tests.generators.text_models import text_encoder

SMALL = {"width": 16, "num_latent": 4, "aggregated_dim": 2, "batch_size": 64, "sampling_steps": 12}


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    return text_encoder(tmp_path_factory.mktemp("encoder"))


def test_it_keeps_the_contract(weights, device):
    choice = choose("ctsyn").with_options({"weights": weights})
    assert choice.prepare("quick") is None
    assert {
        outcome.case: outcome.problem for outcome in check(choice, device) if outcome.problem
    } == {}


def test_pretraining_across_tables_carries_their_dependence_into_a_fit(weights, tmp_path):
    def table(seed):
        # An uncased encoder gives the first two levels one embedding.
        rows = dependent_table(400, seed)
        return rows.assign(group=rows["group"].cat.rename_categories(["A", "a", "b"]))

    other = pd.DataFrame({"size": [1.0, 2, np.nan, 4] * 9, "one": 1.0})
    steps = {"autoencoder_steps": 500, "diffusion_steps": 800}
    trainer = CtSyn().configure(weights=weights, **SMALL, **steps)
    path = pretrain_ctsyn([table(1), other], trainer, tmp_path, "cpu")

    def sample(**options):
        brief = CtSyn().configure(weights=weights, **SMALL, **dict.fromkeys(steps, 1), **options)
        brief.autoencoder_learning_rate = brief.diffusion_learning_rate = 1e-6
        return fitted_on(brief, table(0)).sample(300, 0)

    for guidance in (1, 1.5):
        rows = sample(pretrained=str(path), guidance=guidance)
        assert min(dependence(rows).values()) > 0.7
        assert rows["x"].std() == pytest.approx(1, abs=0.3)
    assert sample()["x"].std() < 0.5


def test_the_command_writes_a_file_that_the_option_takes(weights, tmp_path, capsys):
    dependent_table(60).to_csv(table := tmp_path / "own.csv", index=False)
    brief = f"ctsyn[weights={weights},autoencoder_steps=2,diffusion_steps=2,width=8]"
    command = ["pretrain", "ctsyn", "--datasets", str(table), "--out", str(tmp_path / "made")]
    assert main([*command, "--steps", "5"]) == 2
    assert main([*command, "--generator", brief]) == 0
    choice = choose(brief).with_options({"pretrained": capsys.readouterr().out.strip()})
    assert len(fitted_on(choice.build("quick"), dependent_table(30)[["x"]]).sample(5, 0)) == 5


def test_it_is_an_approximation_with_or_without_pretraining():
    plain, pretrained = choose("ctsyn").card, choose("ctsyn[pretrained=file]").card
    assert plain.provenance == pretrained.provenance == "approximation"
    assert "without its pretraining" in plain.summary
    assert "without" not in pretrained.summary


def test_a_wrong_pretrained_file_is_named(weights, tmp_path):
    assert "bench pretrain" in choose(f"ctsyn[pretrained={tmp_path}/none]").unavailable()
    generator = CtSyn().configure(weights=weights, pretrained=f"{weights}/model.safetensors")
    with pytest.raises(BenchError, match="does not come from"):
        fitted_on(generator, dependent_table(20))
    with pytest.raises(BenchError, match="--datasets"):
        pretrain_ctsyn([], generator, tmp_path, "cpu")


@pytest.mark.slow
def test_minilm_puts_related_names_together():
    from bench.generators.ctsyn.tables import embed_texts

    CtSyn.release.fetch()
    salary, income, colour = embed_texts(["salary", "income", "colour"], CtSyn.release.folder())
    assert salary @ income > salary @ colour + 0.2


def test_quick_declines_a_very_wide_table():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(8, 501))).add_prefix("x")
    with pytest.raises(Unavailable, match="at most 500 columns"):
        fitted_on(CtSyn().configure("quick"), table)
