"""Users' files."""

from pathlib import Path

import pandas as pd

from bench.errors import BenchError


def require_file(path: str | Path) -> Path:
    path = Path(path).expanduser().absolute()
    if not path.is_file():
        raise BenchError(f"There is no file {path}. Check the path.")
    return path


def read_file(path: Path) -> pd.DataFrame:
    return pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
