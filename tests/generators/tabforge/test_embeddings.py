from functools import partial

import pytest
import torch
from tabpfn import TabPFNClassifier
from tabpfn.architectures import tabpfn_v2_5
from tabpfn.model_loading import load_model
from tabpfn.preprocessing import PreprocessorConfig

from bench.errors import BenchError
from bench.generators.embedded import model_path
from bench.generators.tabforge import embeddings
from bench.generators.tabforge.embeddings import FrozenEncoder, leave_one_fold_out

CLASSIFIER = "tabpfn-v2.5-classifier-v2.5_default.ckpt"


def task(rows=30, columns=4):
    torch.manual_seed(0)
    return torch.randn(rows, columns), (torch.arange(20) % 3).float()


def test_the_last_target_token_is_the_estimators_embedding():
    x, y = task()
    settings = {"PREPROCESS_TRANSFORMS": [PreprocessorConfig(name="none")]}
    settings |= {"FEATURE_SHIFT_METHOD": None, "CLASS_SHIFT_METHOD": None}
    path = model_path("classifier")
    estimator = TabPFNClassifier(
        model_path=path,
        n_estimators=1,
        device="cpu",
        inference_precision=torch.float32,
        inference_config=settings,
    )
    expected = estimator.fit(x[:20].numpy(), y.numpy()).get_embeddings(x[20:].numpy())
    encoder = FrozenEncoder(path, "classifier", len(estimator.models_[0].blocks), "cpu")
    found = encoder.tokens(x[:20], y, x[20:])[:, -1]
    torch.testing.assert_close(found, torch.tensor(expected).squeeze(), atol=1e-3, rtol=0)


def test_ungrouping_equals_a_network_built_for_single_features(released):
    x, y = task()
    grouped, _, config, _ = load_model(path=released / CLASSIFIER, estimator_type="classifier")
    assert config.features_per_group == 3
    config.features_per_group = 1
    single, state = tabpfn_v2_5.get_architecture(config), dict(grouped.state_dict())
    name = "feature_group_embedder.weight"
    single.load_state_dict({**state, name: state[name][:, [0, 3]] * torch.tensor([3**0.5, 1])})
    seen = []
    single.blocks[1].register_forward_hook(lambda _, __, out: seen.append(out[0].clone()))
    single(x[:, None], y)
    found = FrozenEncoder(released / CLASSIFIER, "classifier", 2, "cpu").tokens(x[:20], y, x[20:])
    torch.testing.assert_close(found, seen[0][0, -10:], atol=1e-4, rtol=0)


@pytest.mark.parametrize("architecture", ["tabpfn_v2", "tabpfn_v2_5"])
@pytest.mark.parametrize("role", ["classifier", "regressor"])
def test_each_column_keeps_its_token_though_constant(tmp_path, write_tabpfn, architecture, role):
    x, y = task(columns=5)
    x[:, 1] = 7.0
    encoder = FrozenEncoder(write_tabpfn(tmp_path / "a.ckpt", role, architecture), role, 2, "cpu")
    tokens = encoder.tokens(x[:20], y, x[20:])
    assert tokens.shape == (10, 6, 24)
    assert tokens.isfinite().all()


@pytest.mark.parametrize("role", ["classifier", "regressor"])
@pytest.mark.parametrize(("is_scrambled", "equal_rows"), [(False, 0), (True, 0), (False, 25)])
def test_the_tiled_tokens_are_the_librarys(role, is_scrambled, equal_rows, monkeypatch):
    monkeypatch.setattr(embeddings, "computes_in_bfloat16", lambda device: False)
    x, y = task()
    x[:equal_rows, 1] = 0.0
    encoder = FrozenEncoder(model_path(role), role, 4, "cpu")
    if is_scrambled:
        encoder.scramble()
    expected = encoder.tokens(x[:20], y, x[20:])
    torch.testing.assert_close(encoder.read(x[:20], y)(x[20:]), expected, atol=1e-3, rtol=0)


def test_a_depth_that_the_encoder_lacks_is_refused(released):
    with pytest.raises(BenchError, match="encoder_layers must be at most 3"):
        FrozenEncoder(released / CLASSIFIER, "classifier", 12, "cpu")


@pytest.mark.parametrize(("known", "folds", "most"), [(23, 4, 100), (50, 10, 7), (2, 10, 100)])
def test_no_row_is_its_own_context_and_validation_rows_never_are(known, folds, most):
    class Spy:
        width = 1

        def read(self, context, labels):
            return partial(self.tokens, context, labels)

        def tokens(self, context, labels, queries):
            rows = set(context[:, 0].tolist())
            assert 0 < len(rows) <= most
            assert max(rows) < known
            assert rows.isdisjoint(queries[:, 0].tolist())
            assert labels.tolist() == (-context[:, 0]).tolist()
            return queries[:, None].expand(-1, 2, -1)

    rows = torch.arange(known + 9.0)
    found = leave_one_fold_out(Spy(), rows[:, None], -rows[:known], folds, most)
    assert found[:, 0, 0].tolist() == rows.tolist()
