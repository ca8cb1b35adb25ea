"""The settings of `bench generate` and `bench.generate`."""

from dataclasses import KW_ONLY
from pathlib import Path
from typing import Annotated, Any

from pydantic.dataclasses import dataclass

from bench.reading.settings import GivenTable, TableSettings
from bench.settings import (
    CONFIG,
    DEVICE,
    PRESET,
    SEED,
    Device,
    Parsed,
    Preset,
    Switch,
    Text,
    Whole,
    setting,
)


@dataclass(frozen=True, config=CONFIG)
class GenerateSettings(TableSettings):
    data: Annotated[GivenTable, setting(..., "FILE", "the real table: CSV, TSV, Parquet or Excel")]
    generator: Parsed[object, Any] = setting(
        "canopy", "G", "a name or file.py:Class; in Python also a class, an instance or a function"
    )
    _: KW_ONLY
    rows: Whole | None = setting(None, "N", "how many (as many as the real table has)", gt=0)
    seed: Whole = SEED
    allow_copies: Switch = setting(False, "", "give the rows even if the privacy verdict is high")
    rules: str | Path | None = setting(None, "FILE", "a TOML file of rules to add or drop")
    schema: str | Path | None = setting(
        None, "FILE", "the columns, levels and bounds, in the form of export's schema.json"
    )
    report: str | Path | None = setting(None, "FILE.html", "also write a page with the verdict")
    preset: Preset = PRESET
    device: Device = DEVICE
    out: Parsed[str | Path | None, Text | None] = setting(
        None, "FILE", "where to write; its ending sets the format"
    )
