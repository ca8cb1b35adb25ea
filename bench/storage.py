"""Where files live, how they are named, and how they are written safely."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path


def private_cache(*parts: str) -> Path:
    """An owner-only folder in the user's cache, for real rows, embeddings and fitted weights."""
    root = Path(os.environ.get("BENCH_CACHE_DIR") or user_cache_path("tabgen-bench")).absolute()
    private = root / "private"
    private.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = private.joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` only if the block ends without an error."""
    scratch = path.with_name(f".{path.name[:80]}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(content), encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def digest(*parts: Any) -> str:
    """A short stable name for JSON values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


def derive_seed(*parts: Any) -> int:
    """A 31-bit seed that depends on JSON values alone, and so never on the order of work."""
    return int(digest(*parts), 16) % 2**31
