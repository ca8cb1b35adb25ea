"""TabFORGE's options, and the weights that they need. Importing this loads no network library."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from bench.errors import BenchError
from bench.generators.tabforge.releases import (
    ENCODERS,
    RELEASED_BACKBONE,
    Files,
    own_file,
)
from bench.registry.card import Card
from bench.registry.contract import Generator
from bench.registry.options import Option, Range


def count_option(help: str, default: int | None = None, low: int = 1, **rest: Any) -> Option:
    return Option(default, help, kind=int, low=low, **rest)


def steps_option(quick: int) -> Option:
    return count_option("By default sized to the table.", quick=quick, paper=5000)


def encoder_option(default: str) -> Option:
    help = "The frozen encoder; scrambled is mini with its weights shuffled, as a control."
    return Option(default, help, choices=tuple(ENCODERS))


def label_option(default: str) -> Option:
    help = "Whether the target's token holds its row's label. The paper hides it."
    return Option(default, help, choices=("hidden", "shown"))


def optimiser_option(default: str) -> Option:
    return Option(default, "What updates the transformers' matrices.", choices=("adamw", "muon"))


def solver_option(default: str) -> Option:
    help = "Heun's takes two passes a level; multistep takes one, and adds fresh noise."
    return Option(default, help, choices=("euler", "heun", "multistep"))


def rate_option(default: float) -> Option:
    return Option(
        default, "Of both phases.", low=0, search=Range(default / 5, default * 3, log=True)
    )


class Settings(Generator):
    """All of the generator that fitting and pretraining read."""

    own_encoders: ClassVar[tuple[str, ...]] = ("tabpfn-2.5", "real-tabpfn-2.5")
    """The encoders whose embeddings `own_backbone` can read."""
    own_backbone: ClassVar[Files] = RELEASED_BACKBONE
    sizes: ClassVar[Mapping[str, int]] = {}
    """Of a backbone that starts from scratch, where they differ from the paper's."""
    usual_steps: ClassVar[tuple[int, int]] = (600, 200)
    """Of the denoiser on 1,000 rows, and of the decoder."""
    steps_a_row: ClassVar[float] = 0.6
    """The denoiser's limit. Further steps gain little, and lean towards the training rows."""
    check_options: ClassVar[Mapping[str, Any]] = {
        "denoiser_steps": 2,
        "decoder_steps": 2,
        "batch_size": 8,
        "sampling_steps": 2,
        "folds": 2,
    }

    weights = Option(None, "A folder that holds the weights, in place of the usual one.", kind=str)
    backbone = Option(None, "A backbone file, such as one from `bench pretrain`.", kind=str)
    pretrained = Option(True, "Start from the backbone's weights, or else from scratch.")
    encoder = encoder_option("tabpfn-2.5")
    encoder_layers = count_option("The layer whose output is the embedding.", 12)
    folds = count_option("Of the leave-one-fold-out embedding.", 10, low=2, quick=3)
    context_rows = count_option(
        "The most rows that the encoder reads for a fold.", 1024, paper=10_000
    )
    components = count_option(
        "Coordinates kept of a token, 0 for all; by default the backbone's.", low=0
    )
    label = label_option("hidden")
    decoder_layers = count_option("By default the backbone's. Any more start from scratch.", low=0)
    decoder_input = Option(
        "denoised",
        "The latents that the decoder learns on.",
        choices=("denoised", "clean", "noised"),
    )
    denoiser_steps = steps_option(quick=100)
    decoder_steps = steps_option(quick=60)
    batch_size = count_option("Rows a step; by default sized to the table.", paper=512)
    optimiser = optimiser_option("adamw")
    learning_rate = rate_option(1e-3)
    start = Option(
        "noise",
        "Sample from pure noise, or from noised training rows as the authors' package does.",
        choices=("noise", "train"),
    )
    sampling_steps = count_option("Noise levels from the start to the end.", 10)
    solver = solver_option("euler")
    max_columns = count_option("A wider table is declined.", 1000, quick=500, paper=2000)

    @classmethod
    def encoder_files(cls, options: Mapping[str, Any]) -> list[Files]:
        return [files.within(options["weights"]) for files in ENCODERS[options["encoder"]]]

    @classmethod
    def backbone_files(cls, options: Mapping[str, Any]) -> list[Files]:
        if not options["pretrained"]:
            return []
        if options["backbone"]:
            return [own_file(Path(options["backbone"]))]
        if options["encoder"] not in cls.own_encoders:
            raise BenchError(
                f"The backbone was not pretrained on the encoder {options['encoder']}. "
                "Add pretrained=false, or backbone=FILE with one from `bench pretrain backbone`."
            )
        return [cls.own_backbone.within(options["weights"])]

    @classmethod
    def unavailable(cls, options: Mapping[str, Any]) -> str | None:
        needed = cls.encoder_files(options) + cls.backbone_files(options)
        fixes = [fix for files in needed if (fix := files.release.missing(files.folder))]
        return "; also ".join(fixes) or None

    @classmethod
    def prepare(cls, options: Mapping[str, Any]) -> None:
        for files in cls.encoder_files(options) + cls.backbone_files(options):
            files.release.fetch(files.folder)

    @classmethod
    def describe(cls, card: Card, options: Mapping[str, Any]) -> Card:
        has_terms = any(files.release.terms for files in ENCODERS[options["encoder"]])
        if has_terms and options["encoder"] not in cls.own_encoders:
            card = replace(card, licence=f"{card.licence}; the encoder is non-commercial")
        return replace(card, reads_training_rows=options["start"] == "train")

    def chosen(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.options()}
