"""The folders that `bench export` writes and `files:DIR` reads, and their `schema.json`."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ValidationError

from bench.datasets.splits import Split, split_table
from bench.errors import BenchError
from bench.generators.files import RETURNED_FILES, SCHEMA_FILE
from bench.reading.declared import DeclaredColumn
from bench.reading.table import Table
from bench.registry.imports import source_digest
from bench.runner.tasks import Model, SplitRef
from bench.schema import people_of, table_digest
from bench.storage import digest


class Origin(BaseModel):
    """What says which split a folder holds."""

    format_version: Literal[1]
    protocol: str
    seed: int
    repeat: int
    split: str

    @classmethod
    def of(cls, split: Split, ref: SplitRef) -> "Origin":
        parts = (split.train, split.validation, split.test, split.holdout)
        digests = [table_digest(part) for part in parts if part is not None]
        return Origin(
            format_version=1,
            protocol=ref.protocol,
            seed=ref.seed,
            repeat=ref.repeat,
            split=digest(digests, split.schema.target),
        )


class Exported(Origin):
    """The content of `schema.json`. Its names are a documented format."""

    dataset: str
    rows: int
    fit_seed: int
    sample_seed: int
    target: str | None
    task: str | None
    columns: list[DeclaredColumn]
    people: list[int] | None


def described(name: str, split: Split, ref: SplitRef) -> bytes:
    schema, people = split.schema, people_of(split.train)
    exported = Exported(
        **vars(Origin.of(split, ref)),
        dataset=name,
        rows=len(split.train),
        fit_seed=ref.seed_for("fit"),
        sample_seed=ref.seed_for("sample"),
        target=schema.target,
        task=schema.task,
        columns=[DeclaredColumn.of(own, schema.date_units.get(own.name)) for own in schema],
        people=None if people is None else people.tolist(),
    )
    return f"{exported.model_dump_json(indent=2, exclude_unset=True)}\n".encode()


def place_of(root: Path, dataset: str, repeat: int) -> Path:
    """Below `root`, whatever the table is called."""
    parts = [re.sub(r"^\.*$|[\x00-\x1f\\]", "_", part) for part in dataset.split("/")]
    return root.joinpath(*parts, str(repeat))


def contents_of(place: Path) -> list[str | None]:
    return [source_digest(place / name) for name in (SCHEMA_FILE, *RETURNED_FILES)]


def with_returned_files(model: Model, table: Table, ref: SplitRef) -> Model:
    """For `files:DIR`, the model that reads this split's folder. Raises `BenchError` if that was
    exported from another split, whose training rows would be among this one's test rows."""
    if model.choice.folder is None:
        return model
    place, refusal = place_of(model.choice.folder, table.name, ref.repeat), ""
    returned = contents_of(place)
    try:
        theirs = Origin.model_validate_json((place / SCHEMA_FILE).read_bytes())
    except (OSError, ValidationError):
        refusal = (
            f"{place / SCHEMA_FILE} is missing or damaged, so nothing says which split the table "
            "was made from: keep the exported one beside it"
            if place.is_dir()
            else f"{place} is missing: export this table and repeat, or run fewer --repeats"
        )
    else:
        ours = Origin.of(split_table(table, ref.protocol, ref.seed, ref.repeat), ref)
        _require_same(theirs, ours, place)
    choice = replace(model.choice, implied={"place": str(place), "refusal": refusal})
    return replace(model, choice=choice, returned=returned)


def _require_same(theirs: Origin, ours: Origin, place: Path) -> None:
    if theirs == ours:
        return
    if theirs.protocol != ours.protocol:
        cause = f"with the protocol {theirs.protocol}, not {ours.protocol}. Run with the same"
    elif theirs.seed != ours.seed:
        cause = f"with --seed {theirs.seed}, not {ours.seed}. Run with the same"
    elif theirs.repeat != ours.repeat:
        cause = f"as repeat {theirs.repeat}. Move it back"
    else:
        cause = (
            "from another table, or with another --target, --types, --group or --sheet. "
            "Give what the export was given"
        )
    raise BenchError(f"{place} holds another split: it was exported {cause}, or export again.")
