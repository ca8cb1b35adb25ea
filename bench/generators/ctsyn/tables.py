"""A table as the cross-table networks see it: encoded rows, and text embeddings of its schema."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import AutoModel

from bench.schema import Schema, people_of
from bench.storage import derive_seed
from bench.toolkit.neural.encoders import Blocks, QuantileEncoder
from bench.toolkit.neural.language import load_text_model

MOST_TOKENS, TEXTS_A_BATCH = 64, 64
FINGERPRINT = 0.3


@lru_cache(1)
def _text_encoder(folder: Path) -> tuple[Any, Any]:
    return load_text_model(AutoModel, folder)


@torch.no_grad()
def embed_texts(texts: Sequence[str], folder: Path) -> Tensor:
    """Unit vectors: the mean of each text's last-layer tokens."""
    model, tokenizer = _text_encoder(folder)
    means = []
    for start in range(0, len(texts), TEXTS_A_BATCH):
        batch = tokenizer(
            list(texts[start : start + TEXTS_A_BATCH]),
            padding=True,
            truncation=True,
            max_length=MOST_TOKENS,
            return_tensors="pt",
        )
        means.append((model(**batch).last_hidden_state * batch["attention_mask"][..., None]).sum(1))
    return functional.normalize(torch.cat(means).float())


def contrasted(texts: Sequence[str], embeddings: Tensor) -> Tensor:
    """What tells sibling texts apart, at unit scale. The encoder puts "V1" beside "V2" and cannot
    tell "a" from "A", so each also gains a small vector that depends on its exact spelling."""
    width = embeddings.shape[1]
    seeds = [torch.Generator().manual_seed(derive_seed(text)) for text in texts]
    marks = torch.stack([torch.randn(width, generator=seed) for seed in seeds])
    marked = embeddings + FINGERPRINT * functional.normalize(marks)
    return functional.normalize(marked - marked.mean(0)) * width**0.5


class Rows(nn.Module):
    """Columns run numerical first. It is a module so that `to` moves its tensors."""

    names: Tensor
    levels: Tensor
    condition: Tensor
    numbers: Tensor
    codes: Tensor
    held_numbers: Tensor
    held_codes: Tensor
    centre: Tensor
    spread: Tensor
    """With `centre`, what scales this table's latents for the denoiser. Training sets both."""

    def __init__(
        self,
        train: pd.DataFrame,
        validation: pd.DataFrame,
        schema: Schema,
        description: str,
        text_folder: Path,
    ) -> None:
        super().__init__()
        self.encoder = QuantileEncoder(train, schema, people_of(train))
        self.blocks = Blocks(self.encoder.sizes)
        names = [column.name for column in (*schema.numerical, *schema.categorical)]
        groups = [[description], names, *(column.levels for column in schema.categorical)]
        vectors = embed_texts([text for group in groups for text in group], text_folder)
        about, of_names, *of_levels = vectors.split([len(group) for group in groups])
        levels = [contrasted(*pair) for pair in zip(groups[2:], of_levels, strict=True)]
        tensors = {
            "names": contrasted(names, of_names),
            "levels": torch.cat([vectors[:0], *levels]),
            "condition": torch.cat([about[0], of_names.mean(0)]),
        }
        for prefix, table in (("", train), ("held_", validation)):
            tensors[f"{prefix}numbers"], tensors[f"{prefix}codes"] = self.encoder.encode(table)
        for name, tensor in tensors.items():
            self.register_buffer(name, tensor)
