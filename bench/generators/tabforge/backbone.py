"""The weights that TabFORGE shares between tables, in our file format and in the authors'."""

import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor, nn

from bench.errors import BenchError
from bench.toolkit.incontext.checkpoints import refusing_bad
from bench.toolkit.neural.layers import Sinusoids, Transformer
from bench.toolkit.neural.weights import save_tensors

RELEASED_FORMAT = "tabforge-checkpoint-v1"
# From the parts of torch's TransformerEncoderLayer to (branch, part) of our `Transformer`.
_RELEASED_PARTS = {
    "norm1.": (0, "0."),
    "self_attn.in_proj_": (0, "1.inward."),
    "self_attn.out_proj.": (0, "1.outward."),
    "norm2.": (1, "0."),
    "linear1.": (1, "1.0."),
    "linear2.": (1, "1.2."),
}


@dataclass(frozen=True)
class Sizes:
    """The defaults are those of the released backbone."""

    embedding_dimension: int = 192
    denoiser_layers: int = 4
    denoiser_heads: int = 4
    denoiser_ffn_factor: int = 16
    decoder_layers: int = 4
    decoder_heads: int = 2
    decoder_ffn_factor: int = 10
    components: int = 0
    """How many coordinates of each token are diffused; 0 for the whole token."""
    projected_width: int = 0
    """The transformers' width, when they read components; 0 for the embeddings'."""

    @property
    def width(self) -> int:
        return (self.components and self.projected_width) or self.embedding_dimension


def _stack(width: int, layers: int, heads: int, factor: int) -> Any:
    return nn.Sequential(Transformer(width, layers, heads, factor * width), nn.LayerNorm(width))


def _start_as_identity(transformer: Transformer) -> None:
    for branch in transformer.branches:
        *_, last = branch.modules()
        for weight in last.parameters():
            nn.init.zeros_(weight)


class Projections(nn.Module):
    """What leads into and out of the denoiser's transformer when it reads components."""

    def __init__(self, components: int, width: int) -> None:
        super().__init__()
        self.inward, self.outward = (
            nn.Linear(3 * components, width, bias=False),
            nn.Linear(width, components, bias=False),
        )
        self.time = nn.Sequential(Sinusoids(width, highest=8, ratio=16), nn.Linear(width, width))
        nn.init.zeros_(self.outward.weight)


class Backbone(nn.Module):
    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes, width = sizes, sizes.width
        self.denoiser = _stack(
            width, sizes.denoiser_layers, sizes.denoiser_heads, sizes.denoiser_ffn_factor
        )
        self.decoder = _stack(
            width, sizes.decoder_layers, sizes.decoder_heads, sizes.decoder_ffn_factor
        )
        self.projections: Any = (
            Projections(sizes.components, width) if sizes.components else nn.Identity()
        )
        self.decoder_projection: Any = nn.Identity()
        if sizes.components:
            self.decoder_projection = nn.Linear(sizes.components, width, bias=False)
            _start_as_identity(self.decoder[0])

    def inherit(self, weights: dict[str, Tensor]) -> None:
        """Take the layers that both have. Any that `weights` lacks keep their random start."""
        self.load_state_dict(weights, strict=False)

    def save(self, path: Path) -> None:
        save_tensors(self.state_dict(), path, sizes=json.dumps(asdict(self.sizes)))


def read_backbone(path: Path) -> Backbone:
    """From a file that `Backbone.save` or the authors' package wrote. No code in it is run."""
    with refusing_bad(path):
        sizes, weights = _read_ours(path) if path.suffix == ".safetensors" else _read_released(path)
        if not sizes.components or "decoder_projection.weight" in weights:
            backbone = Backbone(sizes)
            backbone.load_state_dict(weights)
            return backbone
    raise BenchError(
        f"{path} was pretrained for an earlier tabforge-mini. "
        "Run `bench pretrain backbone` again, with a new --out."
    )


def _read_ours(path: Path) -> tuple[Sizes, dict[str, Tensor]]:
    with safe_open(path, "pt") as stored:
        names, sizes = stored.keys(), Sizes(**json.loads(stored.metadata()["sizes"]))
        return sizes, {name: stored.get_tensor(name) for name in names}


def _read_released(path: Path) -> tuple[Sizes, dict[str, Tensor]]:
    content: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
    if content["format"] != RELEASED_FORMAT:
        raise KeyError(content["format"])
    config = content["config"]["architecture_config"]
    names = asdict(Sizes()).keys() - {"components", "projected_width"}
    sizes = Sizes(**{name: config[name] for name in names})
    weights = {
        f"{ours}.{_our_name(name)}": tensor
        for theirs, ours in (("diffusion", "denoiser"), ("decoder", "decoder"))
        for name, tensor in content["state_dict"][theirs].items()
        if name.startswith("transformer.encoder.")
    }
    return sizes, weights


def _our_name(released: str) -> str:
    layer, part, kind = re.findall(r"encoder\.(?:layers\.(\d+)\.)?(.*)(weight|bias)$", released)[0]
    if not layer:
        return f"1.{kind}"
    branch, ours = _RELEASED_PARTS[part]
    return f"0.branches.{2 * int(layer) + branch}.{ours}{kind}"
