"""TabFORGE: diffusion over the per-feature embeddings of a frozen in-context predictor."""

from collections.abc import Mapping
from typing import ClassVar

import pandas as pd

from bench.generators.tabforge import settings
from bench.generators.tabforge.releases import MINI_BACKBONE
from bench.registry.contract import Context


class TabForge(settings.Settings):
    """Algorithms 2 and 3 of the paper, on TabPFN 2.5 and the authors' released backbone."""

    version = 4

    def fit(self, train: pd.DataFrame, context: Context) -> None:
        from bench.generators.tabforge.fitting import Fit

        self._fit = Fit(self, train, context)

    def sample(self, rows: int, seed: int) -> pd.DataFrame:
        return self._fit.sample(rows, seed)

    def validation_loss(self) -> float:
        return self._fit.loss


class TabForgeMini(TabForge):
    """The same on the small weights that ship with the package."""

    own_encoders = ("mini",)
    own_backbone = MINI_BACKBONE
    sizes: ClassVar[Mapping[str, int]] = {
        "denoiser_layers": 2,
        "denoiser_heads": 1,
        "denoiser_ffn_factor": 2,
        "decoder_layers": 1,
        "decoder_heads": 1,
        "decoder_ffn_factor": 2,
        "components": 4,
        "projected_width": 32,
    }
    usual_steps, steps_a_row = (1100, 100), 0.55

    encoder = settings.encoder_option("mini")
    encoder_layers = settings.count_option("The layer whose output is the embedding.", 4)
    context_rows = settings.count_option("The most rows that the encoder reads for a fold.", 512)
    label = settings.label_option("shown")
    denoiser_steps = settings.steps_option(quick=70)
    decoder_steps = settings.steps_option(quick=30)
    optimiser = settings.optimiser_option("muon")
    learning_rate = settings.rate_option(8e-3)
    sampling_steps = settings.count_option("Noise levels from the start to the end.", 16, quick=6)
    solver = settings.solver_option("multistep")
