"""Algorithm 1 of the paper: pretrain a backbone across real and synthetic tables."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from bench.errors import BenchError
from bench.generators.embedded.muon import Muon, descend, matrices_of
from bench.generators.embedded.prior import Prior
from bench.generators.embedded.stages import rate_factor, run_stages
from bench.generators.tabforge.backbone import Backbone
from bench.generators.tabforge.fitting import embedder_for, sizes_for
from bench.generators.tabforge.model import TableModel
from bench.generators.tabforge.releases import BACKBONE_FILE
from bench.generators.tabforge.settings import Settings
from bench.reading.table import as_levels
from bench.registry.completion import Completion
from bench.schema import Schema, table_digest
from bench.storage import derive_seed
from bench.toolkit.neural.training import seeded

log = logging.getLogger(__name__)

ROWS, LEAST_COLUMNS, MOST_COLUMNS = 2048, 4, 24
LEARNING_RATE, OWN_RATE_FACTOR, WEIGHT_DECAY = 3e-3, 3.0, 0.03
# A short stay on each table keeps the shared weights from forgetting the others.
DENOISER_STEPS, DECODER_STEPS = 2, 1


@dataclass(frozen=True)
class BackboneRecipe:
    rounds: int = 120
    synthetic: int = 14
    """How many tables to draw from the encoder's prior."""
    views: int = 2
    """How many random selections of rows, columns and target to take from each real table."""
    cells: int = 768
    """About how many cells a batch holds."""
    seed: int = 0


def _synthetic_table(rng: np.random.Generator) -> tuple[pd.DataFrame, str]:
    with seeded(int(rng.integers(2**31)), "cpu"):
        task = Prior(1, ROWS, "cpu").draw(_column_count(rng) - 1)
    columns = zip(task.features[0].T.double().numpy(), task.is_categorical[0, 0], strict=True)
    cells = {
        f"x{at}": as_levels(pd.Series(x)) if kind else x for at, (x, kind) in enumerate(columns)
    }
    classes, values = as_levels(pd.Series(task.classes[0].numpy())), task.values[0].double().numpy()
    return pd.DataFrame({**cells, "y": classes if rng.random() < 0.6 else values}), "y"


def _view(table: pd.DataFrame, rng: np.random.Generator) -> tuple[pd.DataFrame, str]:
    names = list(rng.permutation(list(table.columns))[: _column_count(rng)])
    return table[names].sample(min(ROWS, len(table)), random_state=rng), str(names[0])


def _column_count(rng: np.random.Generator) -> int:
    return round(LEAST_COLUMNS * (MOST_COLUMNS / LEAST_COLUMNS) ** rng.random())


def _tables(
    real: Sequence[pd.DataFrame], recipe: BackboneRecipe
) -> Iterator[tuple[pd.DataFrame, Schema]]:
    """Complete tables with no constant column, as a fit would receive them."""
    rng = np.random.default_rng(recipe.seed)
    drawn = [_view(table, rng) for table in real for _ in range(recipe.views)]
    drawn += [_synthetic_table(rng) for _ in range(recipe.synthetic)]
    for position in rng.permutation(len(drawn)):
        table, target = drawn[position]
        completion = Completion(table, Schema.of(table, target), recipe.seed)
        if len(completion.schema):
            yield completion.complete(table), completion.schema


class _Phase:
    """The denoiser's or the decoder's training over all tables."""

    def __init__(self, shared: Sequence[nn.Module], steps: int) -> None:
        self._shared = list(nn.ModuleList(shared).parameters())
        self.optimisers = [Muon(self._shared, matrices_of(shared[0]), WEIGHT_DECAY)]
        self.steps: list[Callable[[float], Tensor]] = []
        self.repeats = steps

    def add(
        self, part: nn.Module, loss: Callable[..., Tensor], data: Sequence[Tensor], batch: int
    ) -> None:
        """Only a table's own steps move its own weights, which therefore need a higher rate."""
        shared = set(self._shared)
        own = [weight for weight in part.parameters() if weight not in shared]
        optimisers = [self.optimisers[0], Muon(own, rate_factor=OWN_RATE_FACTOR)]

        def take_step(rate: float) -> Tensor:
            rows = torch.randint(len(data[0]), (batch,), device=data[0].device)
            return descend(loss(*(tensor[rows] for tensor in data)), optimisers, rate)

        self.optimisers.append(optimisers[1])
        self.steps.append(take_step)


def pretrain_backbone(
    real: Sequence[pd.DataFrame],
    settings: Settings,
    recipe: BackboneRecipe,
    folder: Path,
    device: str,
) -> Path:
    """Write a backbone for the encoder and the sizes of `settings` into `folder`, going on from
    its checkpoint if it has one."""
    sizes = sizes_for(settings)
    embedder = embedder_for(settings, device, sizes.components)
    encoder = embedder.open_encoder("classifier")
    sizes = replace(sizes, embedding_dimension=encoder.width)
    with seeded(recipe.seed, device):
        backbone = Backbone(sizes).to(device)
        denoiser = _Phase([backbone.denoiser, backbone.projections], DENOISER_STEPS)
        decoder = _Phase([backbone.decoder, backbone.decoder_projection], DECODER_STEPS)
        for position, (table, schema) in enumerate(_tables(real, recipe)):
            found = embedder.prepare(
                table, table.iloc[:0], schema, derive_seed(recipe.seed, position)
            )
            model = TableModel(backbone, found)
            batch = max(8, recipe.cells // len(schema))
            denoiser.add(model.denoiser, model.denoiser.loss, found.train[:1], batch)
            decoder.add(model.decoder, model.reconstruction_loss, found.train, batch)
    if not (tables := len(denoiser.steps)):
        raise BenchError(
            "There is nothing to pretrain on. Give --datasets, or --synthetic above 0."
        )
    log.info("backbone: embedded %d tables", tables)
    phases = {"denoiser": denoiser, "decoder": decoder}

    def run_round(index: int) -> dict[str, float]:
        rate = LEARNING_RATE * rate_factor((index + 0.5) / recipe.rounds)
        losses: dict[str, list[Tensor]] = {name: [] for name in phases}
        for table in torch.randperm(tables).tolist():
            for name, phase in phases.items():
                losses[name] += [phase.steps[table](rate) for _ in range(phase.repeats)]
        return {name: float(torch.stack(found).mean()) for name, found in losses.items()}

    optimisers = [optimiser for phase in phases.values() for optimiser in phase.optimisers]
    state = [tensor for optimiser in optimisers for tensor in optimiser.state()]
    identity = {
        **asdict(recipe),
        "datasets": [table_digest(table) for table in real],
        "generator": [
            asdict(sizes),
            encoder.identity,
            settings.label,
            settings.folds,
            settings.context_rows,
        ],
    }
    path = folder / BACKBONE_FILE
    run_stages(run_round, recipe.rounds, state, identity, path.with_suffix(".checkpoint"), device)
    backbone.save(path)
    return path
