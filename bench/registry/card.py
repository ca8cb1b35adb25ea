"""What a generator says about itself; listings and reports repeat it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Card:
    summary: str = ""
    family: str = "plugin"
    """reference, dataset-specific, foundation, refinement, embedded, own, upstream or plugin."""
    provenance: str = "unstated"
    """upstream, port, reimplementation, approximation, original or unstated."""
    licence: str = "unstated"
    reads_training_rows: bool | None = None
    """Whether sampling reads training rows; None where the author has not said."""
    paper: str = ""
    checked_against: str = "not checked"
    """The upstream code beside which it was run, on the same splits and with the same settings."""
    departure: str = ""
    """Where its scores differed from that code's, and why."""
