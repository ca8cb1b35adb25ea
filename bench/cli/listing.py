"""`bench list`"""

import argparse
import json
from dataclasses import asdict
from typing import Any

from tabulate import tabulate

from bench.errors import BenchError, unknown_name

Listing = list[dict[str, Any]]
_COLUMNS = {
    "generators": (
        "name",
        "family",
        "provenance",
        "checked_against",
        "reads_training_rows",
        "licence",
        "status",
    ),
    "datasets": ("name", "rows", "columns", "task", "target", "suites"),
    "metrics": ("name", "family", "direction", "ideal", "default", "meaning"),
    "options": ("name", "type", "quick", "standard", "paper", "search", "paper_search", "help"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("what", help="generators, datasets, metrics, or options GENERATOR")
    parser.add_argument("generator", nargs="?", help="the generator whose options to list")
    parser.add_argument("--json", action="store_true", help="print a list of JSON objects")


def execute(args: argparse.Namespace) -> int:
    if args.what not in _COLUMNS:
        raise unknown_name("list", args.what, _COLUMNS)
    if (args.what == "options") != (args.generator is not None):
        raise BenchError("A generator's name goes with options alone: bench list options tvae.")
    listers = {"generators": _generators, "datasets": _datasets, "metrics": _metrics}
    entries = _options(args.generator) if args.generator else listers[args.what]()
    if args.json:
        print(json.dumps(entries, indent=2))
        return 0
    columns = _COLUMNS[args.what]
    rows = [[_spelt(entry[name]) for name in columns] for entry in entries]
    print(tabulate([columns, *rows], tablefmt="plain", disable_numparse=True))
    fixes: dict[str, list[str]] = {}
    for entry in entries:
        if entry.get("fix"):
            fixes.setdefault(entry["fix"], []).append(entry["name"])
    for fix, names in fixes.items():
        print(f"\n{', '.join(names)}: {fix}")
    return 0


def _spelt(value: Any) -> Any:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return ", ".join(map(str, value)) if isinstance(value, list | tuple) else value


def _generators() -> Listing:
    from bench.registry.lookup import catalog, catalog_card, registered, upstream

    cards = {name: (catalog_card(name), None) for name in catalog()}
    choices = {**registered(), **upstream()}
    described = {name: (choice.card, choice.listed_fix()) for name, choice in choices.items()}
    return [
        {"name": name, **asdict(card), "status": "unavailable" if fix else "ready", "fix": fix}
        for name, (card, fix) in (cards | described).items()
    ]


def _datasets() -> Listing:
    from bench.datasets.catalog import list_datasets

    return list_datasets()


def _metrics() -> Listing:
    from bench.metrics.registry import all_metrics

    fields = (*_COLUMNS["metrics"], "version")
    return [{name: getattr(metric, name) for name in fields} for metric in all_metrics().values()]


def _options(generator: str) -> Listing:
    from bench.registry.lookup import choose
    from bench.registry.options import Range

    choice = choose(generator)
    if fix := choice.missing_extra():
        raise BenchError(f"{choice.name} is unavailable: {fix}")
    return [
        {"name": name, "type": option.kind.__name__, **option.defaults, "help": option.help}
        | {
            key: str(space) if isinstance(space, Range) else space
            for key, space in (("search", option.search), ("paper_search", option.paper_search))
        }
        for name, option in choice.load().options().items()
    ]
