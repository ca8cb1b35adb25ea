"""From what a user typed to generators. A model is imported only once it is chosen."""

import logging
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from bench.errors import BenchError, Unavailable, install_hint, unknown_name
from bench.registry.card import Card
from bench.registry.catalog import Entry, catalog
from bench.registry.contract import Generator
from bench.registry.environments import environment_python
from bench.registry.fingerprint import fingerprint
from bench.registry.given import FromFunction, Spec, given_as
from bench.registry.isolated import Isolated
from bench.registry.options import Option, OptionValues
from bench.registry.origins import Given, Importable

log = logging.getLogger(__name__)

GROUPS = ("all", "paper", "fast")
FILES = "files:"
ROW_FACTOR = Option(1.0, "Synthetic rows for each training row.", low=0.01, high=100)
"""Any generator takes it, but it is the harness that acts on it."""
ROW_FACTOR.name = "row_factor"
_EXTRA_MODULES = {
    "neural": ("torch", "safetensors", "zuko"),
    "nrgboost": ("nrgboost",),
    "tabpfn": ("torch", "safetensors", "tabpfn"),
    "incontext": ("torch", "safetensors", "huggingface_hub", "tabicl", "uv"),
    "language": ("torch", "safetensors", "transformers"),
    "upstream": ("uv",),
}


@dataclass(frozen=True)
class Choice:
    """A generator, and the options that the user set on it."""

    name: str
    origin: Importable | Given
    listed: Card | None = None
    """The catalog's card; a plugin's comes from its class."""
    extra: str | None = None
    options: OptionValues = field(default_factory=dict)
    implied: OptionValues = field(default_factory=dict)
    """Options that the name stands for, and that the label therefore leaves out."""
    in_group: bool = False
    """Whether it came only through a group, and so may be unavailable without stopping a run."""
    folder: Path | None = None
    """For `files:DIR`, where the tables that were made elsewhere lie."""

    @property
    def label(self) -> str:
        shown = ",".join(f"{name}={_spelt(value)}" for name, value in sorted(self.options.items()))
        return f"{self.name}[{shown}]" if shown else self.name

    @property
    def row_factor(self) -> float:
        return self.options.get(ROW_FACTOR.name, 1.0)

    @property
    def is_built_in(self) -> bool:
        return self.name in catalog()

    @property
    def is_function(self) -> bool:
        return isinstance(self.origin, Given) and self.origin.generator is FromFunction

    @property
    def file(self) -> str:
        """The path of a plugin that was named as `file.py:Class`; empty for any other."""
        origin = self.origin
        return origin.module if isinstance(origin, Importable) and origin.source is not None else ""

    @property
    def is_as_listed(self) -> bool:
        """Whether the catalog alone describes it, without the slow import of its model."""
        return self.is_built_in and not self.options

    @property
    def is_tunable(self) -> bool:
        if self.is_as_listed:
            return catalog()[self.name].tunable
        return bool(self.search_space() or self.search_space("paper"))

    @property
    def libraries(self) -> tuple[str, ...]:
        """The modules of its extra."""
        return _EXTRA_MODULES.get(self.extra or "", ())

    @property
    def may_use_gpu(self) -> bool:
        if not self.is_built_in:
            return self.folder is None
        return "torch" in self.libraries

    @property
    def card(self) -> Card:
        if self.listed and not self.options:
            return self.listed
        try:
            generator = self.load()
        except BenchError:
            return self.listed or Card()
        return generator.describe(self.listed or generator.card, self.resolved("standard"))

    def load(self) -> type[Generator]:
        return self.origin.load()

    def with_options(self, options: OptionValues) -> "Choice":
        """Checked and typed where the class can be loaded; otherwise it will not run anyway."""
        values = dict(options)
        if ROW_FACTOR.name in options:
            values[ROW_FACTOR.name] = ROW_FACTOR.check(options[ROW_FACTOR.name])
        if (own := _own(options)) and not self.missing_extra():
            typed = self.load().resolve_options("standard", own)
            values |= {name: typed[name] for name in own}
        return replace(self, options={**self.options, **values})

    def resolved(self, preset: str) -> OptionValues:
        return self.load().resolve_options(preset, {**self.implied, **_own(self.options)})

    def search_space(self, preset: str = "standard") -> dict[str, Option]:
        """The options to tune: those with a search range that the user has not set."""
        options = self.load().options()
        unset = [name for name in options if name not in self.options]
        return {name: options[name] for name in unset if options[name].space(preset)}

    def starts(self, preset: str) -> list[OptionValues]:
        """The settings that a tuner tries first, without the options that the user has set."""
        generator = self.load()
        starts: list[OptionValues] = []
        for start in generator.tuner_starts if preset != "paper" else ():
            typed = generator.resolve_options(preset, start)
            if fixed := [name for name in start if not generator.options()[name].search]:
                raise BenchError(
                    f"The tuner_starts of {self.name} set {fixed[0]}, which is not searched. "
                    "Give that option a search range, or leave it out."
                )
            starts.append({name: typed[name] for name in start if name not in self.options})
        return starts

    def privacy_budget(self, preset: str) -> tuple[float, float] | None:
        """Only without `Completion`, which fills a row's gaps from other rows."""
        generator = self.load()
        return generator.privacy_budget(self.resolved(preset)) if generator.takes_missing else None

    def parts(self, preset: str = "standard") -> list["Choice"]:
        """The other generators that this one runs, directly or not."""
        direct = map(choose, self.load().inner_generators(self.resolved(preset)))
        return [part for choice in direct for part in (choice, *choice.parts(preset))]

    def code_version(self, preset: str = "standard") -> list[Any]:
        generator = self.load()
        parts = [
            part.own_version()
            for part in self.parts(preset)
            if generator.covered_versions.get(part.name) != part.load().version
        ]
        return self.own_version() + parts

    def own_version(self) -> list[Any]:
        generator = self.load()
        version = [generator.version, generator.requirements, fingerprint(generator)]
        return [*version, self.state] if self.state else version

    @property
    def state(self) -> str:
        """The fingerprint of an instance or a function; empty for a class."""
        return self.origin.state if isinstance(self.origin, Given) else ""

    def build(self, preset: str) -> Generator:
        generator, options = self.load(), self.resolved(preset)
        if generator.requirements:
            return Isolated(self.origin, preset, options)
        made = self.origin.make()
        return made.configure(vars(made).get("preset", preset), **options)

    def missing_extra(self) -> str | None:
        return _missing_extra(self.extra) if self.extra else None

    def prepare(self, preset: str) -> str | None:
        """Like `unavailable`, but first downloads weights and builds the environment, so that a
        failure is found once and not by every task."""
        if fix := self.unavailable(preset):
            return fix
        generator = self.load()
        try:
            generator.prepare(self.resolved(preset))
            if generator.requirements:
                environment_python(generator.requirements)
        except Unavailable as error:
            return str(error)
        return None

    def listed_fix(self, preset: str = "standard") -> str | None:
        """`unavailable`, without the slow import of a model that needs only its extra."""
        if self.listed and self.listed.family != "foundation":
            return self.missing_extra()
        return self.unavailable(preset)

    def unavailable(self, preset: str = "standard") -> str | None:
        """What to do so that it can run here, or None if it can."""
        if fix := self.missing_extra():
            return fix
        try:
            generator = self.load()
        except BenchError as error:
            return str(error)
        if generator.requirements and (fix := _missing_extra("upstream")):
            return fix
        return generator.unavailable(self.resolved(preset))


def _own(options: OptionValues) -> OptionValues:
    return {name: value for name, value in options.items() if name != ROW_FACTOR.name}


def _missing_extra(extra: str) -> str | None:
    return None if all(map(find_spec, _EXTRA_MODULES[extra])) else install_hint(extra)


def _spelt(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def catalog_card(name: str) -> Card:
    return catalog()[name].card


def registered() -> dict[str, Choice]:
    """Every generator that has a name: the built-in ones, then installed plugins."""
    choices = {name: _listed(name, entry) for name, entry in catalog().items() if entry.class_path}
    for point in metadata.entry_points(group="bench.generators"):
        if point.name in (*catalog(), *choices, *GROUPS):
            log.warning("Ignoring the plugin %s: the name %r is taken.", point.value, point.name)
        else:
            choices[point.name] = Choice(point.name, Importable(point.module, point.attr))
    return choices


def upstream() -> dict[str, Choice]:
    """Other packages' own generators, as `package/plugin`."""
    choices = {}
    for package, entry in catalog("upstream.toml").items():
        for plugin in entry.plugins:
            name, summary = f"{package}/{plugin}", entry.summary.format(plugin=plugin)
            card = replace(entry.card, summary=summary)
            choices[name] = replace(_listed(name, entry), listed=card, implied={"plugin": plugin})
    return choices


def _listed(name: str, entry: Entry) -> Choice:
    module, class_name = entry.class_path.split(":")
    origin = Importable(f"bench.generators.{module}", class_name)
    return Choice(name, origin, entry.card, entry.extra)


def group_members(group: str) -> list[Choice]:
    def belongs(entry: Entry) -> bool:
        if group == "paper":
            return entry.family in ("dataset-specific", "foundation") and not entry.beyond_papers
        return entry.fast if group == "fast" else entry.family != "reference"

    return [
        replace(choice, in_group=True)
        for name, choice in registered().items()
        if belongs(catalog().get(name, Entry()))
    ]


def choose(spec: Spec) -> Choice:
    """One generator: a name or `file.py:Class`, perhaps with `[option=value,...]`; or a class, an
    instance or a function."""
    if not isinstance(spec, str):
        name, origin, options = given_as(spec)
        place = getattr(spec, "__module__", None) or "own"
        return Choice(_plugin_name(name, place), origin).with_options(options)
    if _is_files(spec):
        raise BenchError(f"{spec} holds finished tables, which only `bench run` can take.")
    parts = re.fullmatch(r"(.+\.py:\w+|[^\[\]]+?)\s*(?:\[(.*)\])?", spec.strip())
    if not parts:
        raise BenchError(f"Cannot read the generator {spec!r}. Write name[option=value,...].")
    return _named(parts[1]).with_options(_parse_options(parts[2] or "", spec))


def _named(name: str) -> Choice:
    file, _, class_name = name.rpartition(":")
    if file.endswith(".py"):
        path = Path(file).expanduser().resolve()
        if not path.is_file():
            raise BenchError(f"There is no generator file {file}.")
        origin = Importable(str(path), class_name, path.read_bytes())
        origin.load()
        return Choice(_plugin_name(class_name, path.name), origin)
    if name.endswith(".py"):
        raise BenchError(f"Name the class too: {name}:ClassName.")
    known = {**registered(), **upstream()}
    if choice := known.get(name) or known.get(name.lower()):
        return choice
    if name in catalog() or name in GROUPS:
        raise BenchError(f"{name} is a reference or a group. Name one generator here.")
    raise unknown_name("generator", name, [*known, *GROUPS], "See `bench list generators`.")


def _files(spec: str) -> Choice:
    folder = Path(spec.strip()[len(FILES) :].strip()).expanduser()
    if spec.strip().lower() == FILES or not folder.is_dir():
        raise BenchError(f"{spec} names no folder. Give the --out of `bench export`: files:DIR.")
    folder = Path(os.path.normpath(folder.absolute()))
    origin = Importable("bench.generators.files", "Files")
    return Choice(_plugin_name(folder.name, "files"), origin, folder=folder)


def _is_files(spec: str) -> bool:
    return spec.strip().lower().startswith(FILES)


def _plugin_name(name: str, place: str) -> str:
    """A plugin never appears under the name of a built-in generator."""
    return f"{place}:{name}" if name.lower() in (*catalog(), *upstream()) else name


def under_names(specs: Mapping[str, Spec]) -> list[Choice]:
    """Generators that the user has named, by the keys of a dict."""
    choices = []
    for name, spec in specs.items():
        for choice in resolve_generators([spec]):
            if choice.listed is None and not choice.in_group:
                choice = replace(choice, name=_plugin_name(str(name), "own"))
            elif name not in (choice.name, spec):
                raise BenchError(f"{choice.name} keeps its name. Make {spec!r} its key too.")
            choices.append(choice)
    return choices


def _parse_options(text: str, spec: str) -> dict[str, str]:
    options = {}
    for item in filter(str.strip, text.split(",")):
        name, equals, value = map(str.strip, item.partition("="))
        if not equals or name in options:
            raise BenchError(f"In {spec!r}, give each option once, as option=value.")
        options[name] = value
    return options


def resolve_generators(specs: Iterable[Spec | Choice]) -> list[Choice]:
    """The distinct generators that `specs` name. References are left to the run, which has all."""
    chosen: dict[str, Choice] = {}
    for spec in specs:
        if isinstance(spec, str) and catalog().get(spec, Entry()).family == "reference":
            continue
        if isinstance(spec, str) and spec.lower() in GROUPS:
            choices = group_members(spec.lower())
        elif isinstance(spec, str) and _is_files(spec):
            choices = [_files(spec)]
        else:
            choices = [spec if isinstance(spec, Choice) else choose(spec)]
        for choice in choices:
            choice = _numbered(choice, chosen) if choice.state else choice
            earlier = chosen.setdefault(choice.label, choice)
            if (earlier.origin, earlier.folder) != (choice.origin, choice.folder):
                raise BenchError(f"Two generators are both called {choice.label}. Rename one.")
            if not choice.in_group:
                chosen[choice.label] = choice
    return list(chosen.values())


def _numbered(choice: Choice, chosen: Mapping[str, Choice]) -> Choice:
    """Two lambdas, or two instances of one class, may well share a name."""
    name, number = choice.name, 1
    while chosen.get(choice.label, choice).origin != choice.origin:
        number += 1
        choice = replace(choice, name=f"{name}-{number}")
    return choice
