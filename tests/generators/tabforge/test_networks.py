import runpy
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch

from bench.errors import BenchError
from bench.generators.tabforge.backbone import Backbone, Sizes, read_backbone
from bench.generators.tabforge.networks import HEAD_GAIN, Components, Detokeniser, WholeTokens
from bench.toolkit.neural.diffusion import Denoiser, noise_levels, solve
from bench.toolkit.neural.weights import save_tensors

SMALL = Sizes(16, 1, 2, 1, 1, 2, 1, components=2, projected_width=8)


def test_the_default_sizes_have_the_released_weight_counts():
    with torch.device("meta"):
        backbone = Backbone(Sizes())
    assert sum(weight.numel() for weight in backbone.denoiser.parameters()) == 5_328_000
    assert sum(weight.numel() for weight in backbone.decoder.parameters()) == 3_553_920


def test_a_released_checkpoint_computes_what_torchs_stacks_do(released, stock_transformers):
    backbone, tokens = read_backbone(released / "checkpoint.pt"), torch.randn(5, 7, 24)
    torch.testing.assert_close(backbone.denoiser(tokens), stock_transformers["diffusion"](tokens))
    torch.testing.assert_close(backbone.decoder(tokens), stock_transformers["decoder"](tokens))


@pytest.mark.filterwarnings("ignore:enable_nested_tensor")
@pytest.mark.skipif(not find_spec("tabforge"), reason="needs: pip install --no-deps tabforge-ml")
def test_the_authors_modules_give_the_same_outputs(released, stock_transformers):
    # Read by path, since importing the package needs dependencies that these two files do not.
    folder = Path(find_spec("tabforge").origin).parent / "models"
    parts, edm = (
        runpy.run_path(str(folder / f"{name}.py")) for name in ("components", "diffusion")
    )
    backbone, latents = read_backbone(released / "checkpoint.pt"), torch.randn(5, 3, 24)

    their_network = parts["VariableColumnDenoiser"](
        n_tokens=3, embedding_dimension=24, layers=2, heads=4, ffn_factor=3
    )
    their_network.transformer.encoder.load_state_dict(stock_transformers["diffusion"].state_dict())
    theirs, sigma = edm["EDMPreconditioner"](their_network), torch.logspace(-2, 1.5, 5)
    expected = theirs(latents, sigma)
    ours = Denoiser(WholeTokens(backbone, latents), WholeTokens.scale)
    ours.network.identity.copy_(their_network.feature_identity)
    torch.testing.assert_close(ours(latents, sigma), expected)
    expected = edm["euler_heun_sample"](theirs, 80 * latents, edm["power_mean_schedule"](10))
    found = solve(ours, 80 * latents, noise_levels(10), heun=False)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)

    their_decoder = parts["TabFORGEDecoder"](
        n_feature_tokens=2,
        embedding_dimension=24,
        numerical_count=1,
        categorical_cardinalities=[4],
        target_kind="classification",
        target_cardinality=3,
        layers=2,
        heads=2,
        ffn_factor=2,
    )
    their_decoder.transformer.encoder.load_state_dict(stock_transformers["decoder"].state_dict())
    heads = [*their_decoder.categorical_heads, their_decoder.target_head]
    detokeniser = Detokeniser(24, [0, 1, 2], [4, 3])
    detokeniser.vectors.data = their_decoder.numerical_weight.data
    detokeniser.weights.data = torch.cat([head.weight for head in heads]).T / HEAD_GAIN
    detokeniser.biases.data = torch.cat([head.bias for head in heads]) / HEAD_GAIN
    numbers, logits = detokeniser(backbone.decoder(latents))
    expected = their_decoder(latents)
    torch.testing.assert_close(numbers, expected["numerical"])
    torch.testing.assert_close(logits, torch.cat([*expected["categorical"], expected["target"]], 1))


@pytest.mark.parametrize("rows", [4, 200])
@pytest.mark.parametrize("sigma", [0.02, 0.5, 20.0])
def test_an_untrained_denoiser_is_the_gaussian_posterior_mean(sigma, rows):
    torch.manual_seed(0)
    flat = torch.randn(rows, 6) @ torch.randn(6, 6) / 4
    denoiser = Denoiser(Components(Backbone(SMALL), flat.view(-1, 3, 2)), Components.scale)
    noisy, covariance = flat[:4] + sigma * torch.randn(4, 6), flat.T @ flat / len(flat)
    expected = noisy @ torch.linalg.solve(covariance + sigma**2 * torch.eye(6), covariance)
    found = denoiser(noisy.view(-1, 3, 2), torch.tensor([sigma]))
    torch.testing.assert_close(found.flatten(1), expected, atol=2e-3, rtol=0)


def test_a_saved_backbone_comes_back_the_same(tmp_path):
    backbone = Backbone(SMALL)
    backbone.save(tmp_path / "a.safetensors")
    again = read_backbone(tmp_path / "a.safetensors")
    assert again.sizes == SMALL
    torch.testing.assert_close(again.state_dict(), backbone.state_dict())


def test_sampling_starts_from_the_latents_covariance_plus_the_noise():
    torch.manual_seed(0)
    flat = torch.randn(200, 6) @ torch.randn(6, 6) / 4
    start = Components(Backbone(SMALL), flat.view(-1, 3, 2)).noise(50_000, 0.5).flatten(1)
    expected = flat.T @ flat / len(flat) + 0.25 * torch.eye(6)
    torch.testing.assert_close(start.T.cov(), expected, atol=0.02, rtol=0)


def test_a_backbone_of_the_earlier_design_is_refused_with_the_fix(tmp_path):
    save_tensors({}, tmp_path / "old.safetensors", sizes='{"components": 4}')
    with pytest.raises(BenchError, match="bench pretrain backbone"):
        read_backbone(tmp_path / "old.safetensors")


class WritesAFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_code_in_a_checkpoint_is_refused_and_not_run(tmp_path):
    torch.save({"format": WritesAFile(tmp_path / "ran")}, tmp_path / "checkpoint.pt")
    with pytest.raises(BenchError, match="tensors and plain values"):
        read_backbone(tmp_path / "checkpoint.pt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("name", ["checkpoint.pt", "backbone.safetensors"])
@pytest.mark.parametrize("content", [b"", b"<html>Please log in</html>"])
def test_a_broken_download_is_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(BenchError, match=name):
        read_backbone(tmp_path / name)
