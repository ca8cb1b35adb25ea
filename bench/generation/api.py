"""`bench.generate`: audit a generator, fit it, and give its rows the real table's form."""

import logging
from pathlib import Path

import pandas as pd

from bench.datasets.splits import require_rows
from bench.errors import BenchError, Unavailable
from bench.evaluation.api import require_report_path
from bench.generation.fits import Fits
from bench.generation.guarantee import guarantee_of
from bench.generation.rare_levels import rare_level_counts
from bench.generation.rare_numbers import trimmed
from bench.generation.settings import GenerateSettings
from bench.machine import choose_device
from bench.metrics.privacy.verdict import LEVELS
from bench.reading.declared import Declaration, DeclaredTable, read_declared
from bench.reading.files import require_file
from bench.reading.inputs import read_input
from bench.reading.limits import require_within_limits
from bench.reading.output import is_text, require_room, require_writable, write_table
from bench.reading.restoring import UserTable
from bench.reading.rules.rulebook import Rulebook, find_rules
from bench.reading.table import SHOWN_NAMES, Table, describe_columns
from bench.registry.lookup import choose
from bench.schema import MIN_PEOPLE, Schema
from bench.scratch import remove_abandoned
from bench.settings import takes

log = logging.getLogger(__name__)


@takes(GenerateSettings)
def generate(settings: GenerateSettings) -> pd.DataFrame:
    """Synthetic rows with the columns, order, types and precision of a DataFrame or a file.

    Identifiers get surrogates, rare values are pooled or trimmed, and the rules that the real rows
    keep are kept. The generator is first audited against people whom it has not seen. A verdict of
    `high` raises `BenchError`, unless `allow_copies` is set. The result's `attrs["verdict"]` is
    low, moderate, high or unknown. For a private generator, `attrs["epsilon"]` is its budget if
    the output is differentially private, which takes `schema` and `rows`, and else None.
    """
    remove_abandoned()
    data, preset = settings.data, settings.preset
    files = [require_file(data)] if isinstance(data, str | Path) else []
    path = None if settings.out is None else require_writable(settings.out, *files)
    report = None if settings.report is None else require_report_path(settings.report)
    choice = choose(settings.generator)
    if choice.row_factor != 1:
        raise BenchError("row_factor belongs to `bench run`. Here, use --rows.")
    device = choose_device(settings.device) if choice.may_use_gpu else "cpu"
    if fix := choice.prepare(preset):
        raise Unavailable(f"{choice.label} cannot run here: {fix}")
    declaration = None if settings.schema is None else Declaration.read(settings.schema)
    given = _read(settings, files[0].name if files else "data", declaration)
    table = given.table
    rows = settings.rows or len(table.frame)
    require_within_limits("The output", rows, len(table.readings) or table.frame.shape[1])
    if path:
        require_room(path, rows)
    budget = choice.privacy_budget(preset)
    guarantee = budget and guarantee_of(budget, declaration, table, settings.rows is not None)
    if budget and isinstance(given, DeclaredTable):
        if settings.rules is not None:
            raise BenchError(
                "Rules are kept with the help of the real rows, which would void the privacy "
                "guarantee. Leave out --rules or --schema."
            )
        constraints: Rulebook | Schema = given.schema
    else:
        constraints = _announced_rules(table, settings.rules)

    fits = Fits(table, constraints, given.takes_new_level, choice, preset, device, settings.seed)
    trained, held_back = len(fits.parts["train"]), len(fits.parts["held_back"])
    log.info(
        "Fitting %s on %d rows, to audit it against %d others", choice.label, trained, held_back
    )
    audit, verdict = fits.trial()
    notes = [
        f"The attacks and scores are of a trial fit of {choice.label} on {trained:,} of the "
        f"{len(table.frame):,} real rows, against {held_back:,} that were held back."
    ]
    synthetic = None
    if verdict != "high" or settings.allow_copies:
        log.info("Fitting %s on all %d rows", choice.label, len(table.frame))
        synthetic, final = fits.final(rows)
        notes.append(
            f"The output is from a second fit on all the rows, which can be checked only for "
            f"copies and rare values. {final.sentence}"
        )
        if final.signs and LEVELS.index(final.level) > LEVELS.index(verdict.level):
            verdict = final
        notes += [guarantee.sentence] if guarantee else []
    if report:
        from bench.evaluation.page import write_report

        write_report(audit, report, notes, verdict)
    if synthetic is None or (verdict == "high" and not settings.allow_copies):
        raise BenchError(
            f"The privacy verdict on {choice.label} is {verdict} No rows were written. Choose "
            "another generator, or pass --allow-copies if the real rows may be shown."
        )
    log.log(logging.INFO if verdict == "low" else logging.WARNING, "Privacy verdict: %s", verdict)

    restored = given.restore(synthetic)
    if path:
        write_table(given.restore(synthetic, as_text=True) if is_text(path) else restored, path)
    restored.attrs["verdict"] = verdict.level
    if guarantee:
        log.log(logging.INFO if guarantee.epsilon else logging.WARNING, "%s", guarantee.sentence)
        restored.attrs["epsilon"] = guarantee.epsilon
    return restored


def _read(
    settings: GenerateSettings, name: str, declaration: Declaration | None
) -> UserTable | DeclaredTable:
    given: UserTable | DeclaredTable
    if declaration:
        given = read_declared(settings.data, name, declaration, **settings.hints)
        for warning in given.warnings:
            log.warning("%s", warning)
    else:
        given = read_input(settings.data, name, **settings.hints)
        log.info("%s", describe_columns(given.table))
        if given.table.left_out:
            log.warning("Real values are never used for: %s.", ", ".join(given.table.left_out))
    require_rows(given.table)
    return given


def _announced_rules(table: Table, file: str | Path | None) -> Rulebook:
    rules = find_rules(table.frame, Schema.of(table.frame, table.target, table.date_units), file)
    for description in filter(
        None, (rules.describe(hidden=table.companions), _describe_protection(table.frame))
    ):
        log.info("%s", description)
    return rules


def _describe_protection(real: pd.DataFrame) -> str:
    """What is pooled and trimmed. It quotes no cell."""
    pooled = [f"{name} ({count:,})" for name, count in rare_level_counts(real).items()]
    within = trimmed(real)
    numbers = real.select_dtypes(float)
    withheld = [name for name in numbers if within[name].count() < real[name].count()]
    cut = [name for name in numbers if name not in withheld and not within[name].equals(real[name])]
    lines = {
        f"Levels that fewer than {MIN_PEOPLE} people hold are pooled": pooled,
        "The most extreme values are trimmed, and rare numbers moved slightly": cut,
        f"Left empty, as fewer than {MIN_PEOPLE} people have a value": withheld,
    }
    return "\n".join(f"{what}: {_listed(names)}." for what, names in lines.items() if names)


def _listed(names: list[str]) -> str:
    shown = ", ".join(name if name.isprintable() else repr(name) for name in names[:SHOWN_NAMES])
    return f"{shown} and {len(names) - SHOWN_NAMES:,} more" if names[SHOWN_NAMES:] else shown
