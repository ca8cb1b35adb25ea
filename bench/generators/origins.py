"""Where a generator's class comes from, in a form that another process can load again."""

import hashlib
import importlib
import inspect
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from bench.errors import BenchError, unknown_name
from bench.generators.contract import Generator


@dataclass(frozen=True)
class Importable:
    """A class in an installed module, or in a file given by its absolute path."""

    module: str
    name: str

    def load(self) -> type[Generator]:
        try:
            is_file = self.module.endswith(".py")
            module = _import_file(self.module) if is_file else importlib.import_module(self.module)
        except (Exception, SystemExit) as error:
            raise BenchError(f"Cannot import {self.module}: {error!r}") from error
        if not hasattr(module, self.name):
            classes = [name for name, value in vars(module).items() if _is_generator(value)]
            raise unknown_name(f"class in {self.module}", self.name, classes)
        return checked(getattr(module, self.name))


@dataclass(frozen=True)
class Given:
    """A class handed to the Python API, which may exist only in a script or a notebook."""

    generator: type[Generator]

    def load(self) -> type[Generator]:
        return self.generator


def checked(candidate: Any) -> type[Generator]:
    if not _is_generator(candidate):
        name = getattr(candidate, "__name__", type(candidate).__name__)
        raise BenchError(f"{name} is not a subclass of bench.Generator.")
    return candidate


def _is_generator(value: Any) -> bool:
    return isinstance(value, type) and issubclass(value, Generator) and value is not Generator


def _import_file(path: str) -> ModuleType:
    return _import_source(path, Path(path).read_bytes())


@cache
def _import_source(path: str, source: bytes) -> ModuleType:
    # Compiled from the bytes that identify it: a stale .pyc could hide a quick edit.
    module = ModuleType(f"bench_plugin_{hashlib.sha256(path.encode() + source).hexdigest()[:12]}")
    module.__file__ = path
    sys.modules[module.__name__] = module
    folder = str(Path(path).parent)
    if folder not in sys.path:
        sys.path.append(folder)
    exec(compile(source, path, "exec"), vars(module))
    return module


def source_digest(generator: type[Generator]) -> str:
    """A name for a plugin's code, so that an edit is never answered with old results.

    It covers the files that define the class and its bases, and the files in or below their
    folders that they import.
    """
    content = hashlib.sha256()
    for base in generator.__mro__:
        if base.__module__.partition(".")[0] in ("bench", "builtins"):
            continue
        module = sys.modules.get(base.__module__)
        if module and (file := _file_of(module)):
            for path in sorted(_local_files(module, file.parent, set())):
                content.update(path.read_bytes())
        else:
            content.update(repr([_outline(member) for member in vars(base).values()]).encode())
    return content.hexdigest()[:20]


def _file_of(module: ModuleType) -> Path | None:
    file = Path(getattr(module, "__file__", None) or "")
    return file if file.is_file() else None


def _local_files(module: ModuleType | None, folder: Path, found: set[Path]) -> set[Path]:
    file = module and _file_of(module)
    if not module or not file or file in found or not file.is_relative_to(folder):
        return found
    is_library = "site-packages" in file.relative_to(folder).parts or folder.name == "site-packages"
    if found and (is_library or module.__name__.partition(".")[0] == "bench"):
        return found
    found.add(file)
    for value in list(vars(module).values()):
        if inspect.ismodule(value):
            _local_files(value, folder, found)
        elif inspect.isclass(value) or inspect.isfunction(value):
            _local_files(sys.modules.get(value.__module__), folder, found)
    return found


def _outline(member: Any) -> Any:
    """What can be known of a class member that has no source file, as in a notebook."""
    member = getattr(member, "__code__", member)
    if isinstance(member, CodeType):
        return member.co_code, member.co_names, [_outline(value) for value in member.co_consts]
    return member if isinstance(member, int | float | str | tuple) else None
