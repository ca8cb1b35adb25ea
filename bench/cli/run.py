"""`bench run`"""

import argparse
import logging
from dataclasses import fields

from bench.runner.study import Study

log = logging.getLogger(__name__)

_FLAGS = [setting for setting in fields(Study) if "help" in setting.metadata]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", metavar="FILE", help="a TOML study file; flags override it")
    for setting in _FLAGS:
        flag = f"--{setting.name.replace('_', '-')}"
        metavar, help = setting.metadata["metavar"], setting.metadata["help"].replace("%", "%%")
        if metavar:
            parser.add_argument(flag, metavar=metavar, help=help)
        else:
            parser.add_argument(flag, action="store_true", default=None, help=help)


def execute(args: argparse.Namespace) -> int:
    from bench.runner.api import RunResult, run

    result = run(config=args.config, **{it.name: getattr(args, it.name) for it in _FLAGS})
    print(result)
    if not isinstance(result, RunResult):
        return 0
    if result.failed:
        log.warning(
            "%d cells failed. `bench status %s` says why, and --retry-failed runs them again.",
            result.failed,
            result.folder,
        )
    if result.unfinished:
        log.warning("%d cells are unfinished. Run the same command to go on.", result.unfinished)
    return int(bool(result.failed or (result.unfinished and not result.detached)))
