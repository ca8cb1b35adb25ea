"""XGBoost through its C interface.

Importing the Python package also imports scikit-learn and much of SciPy, which takes longer than
scoring a typical table. The library and its models are the same either way.
"""

import ctypes
import json
import runpy
import sys
import weakref
from functools import cache
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from bench.errors import Unavailable

_DENSE = {"missing": np.nan, "nthread": 1}


@cache
def load_library() -> ctypes.CDLL:
    # The build that came with us goes first, so that no score depends on a user's own.
    ours = [folder for folder in sys.path if folder.endswith("tabgen_bench.libs")]
    package = PathFinder.find_spec("xgboost", ours) or find_spec("xgboost")
    if package is None or package.origin is None:
        raise Unavailable("XGBoost is missing: install tabgen-bench again.")
    if sys.platform == "darwin" and find_spec("torch"):
        # Each brings an OpenMP of its own there, and torch's threads crash if it comes second.
        import_module("torch")
    finder = runpy.run_path(str(Path(package.origin).with_name("libpath.py")))
    try:
        library = ctypes.CDLL(finder["find_lib_path"]()[0])
    except OSError as error:
        if "libomp" not in str(error):
            raise
        raise Unavailable("On macOS, XGBoost needs OpenMP: run `brew install libomp`.") from error
    library.XGBGetLastError.restype = ctypes.c_char_p
    return library


def _call(function: str, *arguments: Any) -> None:
    """Dictionaries go as JSON. The caller keeps alive any array that one describes."""
    encoded = (json.dumps(part).encode() if isinstance(part, dict) else part for part in arguments)
    if getattr(load_library(), function)(*encoded):
        raise RuntimeError(load_library().XGBGetLastError().decode())


class _Matrix:
    def __init__(self, features: np.ndarray, labels: np.ndarray) -> None:
        self.handle = ctypes.c_void_p()
        features, labels = _floats(features), _floats(labels)
        layout = features.__array_interface__
        _call("XGDMatrixCreateFromDense", layout, _DENSE, ctypes.byref(self.handle))
        weakref.finalize(self, _call, "XGDMatrixFree", self.handle)
        _call("XGDMatrixSetInfoFromInterface", self.handle, b"label", labels.__array_interface__)


def _floats(values: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(values, np.float32)


def _copied(interface: ctypes.c_char_p) -> np.ndarray:
    layout = json.loads(interface.value or b"")
    dtype = np.dtype(layout["typestr"])
    content = ctypes.string_at(layout["data"][0], layout["shape"][0] * dtype.itemsize)
    return np.frombuffer(content, dtype)


class Boosted:
    """A model of numbers or, given `classes`, of class positions from 0. It uses one thread, so
    that its result never depends on the thread count; callers run several side by side.
    OpenMP then starts no threads, which on macOS would crash beside torch's."""

    def __init__(
        self, features: np.ndarray, labels: np.ndarray, classes: int | None, **settings: float
    ) -> None:
        objective: dict[str, object] = {"objective": "multi:softprob", "num_class": classes}
        if classes is None or classes == 2:
            loss = "binary:logistic" if classes else "reg:squarederror"
            objective = {"objective": loss, "base_score": float(labels.mean())}
        self.rounds, self._classes = 0, classes
        self._rows, self._handle = _Matrix(features, labels), ctypes.c_void_p()
        rows, one = ctypes.byref(self._rows.handle), ctypes.c_uint64(1)
        _call("XGBoosterCreate", rows, one, ctypes.byref(self._handle))
        weakref.finalize(self, _call, "XGBoosterFree", self._handle)
        for name, value in {"nthread": 1, **objective, **settings}.items():
            _call("XGBoosterSetParam", self._handle, name.encode(), str(value).encode())

    def grow(self, rounds: int) -> "Boosted":
        for _ in range(rounds):
            _call("XGBoosterUpdateOneIter", self._handle, self.rounds, self._rows.handle)
            self.rounds += 1
        return self

    def grow_until_stalled(
        self, features: np.ndarray, labels: np.ndarray, rounds: int, patience: int
    ) -> "Boosted":
        """Keep the rounds up to the lowest loss on these rows."""
        watched, name, report = _Matrix(features, labels), ctypes.c_char_p(b"v"), ctypes.c_char_p()
        request = (ctypes.byref(watched.handle), ctypes.byref(name), ctypes.c_uint64(1))
        best, lowest = 1, np.inf
        while self.rounds < min(rounds, best + patience):
            self.grow(1)
            _call("XGBoosterEvalOneIter", self._handle, 0, *request, ctypes.byref(report))
            if (loss := float((report.value or b"").rpartition(b":")[2])) < lowest:
                best, lowest = self.rounds, loss
        self.rounds = best
        return self

    def bin_edges(self) -> list[np.ndarray]:
        """Once a round has grown: for each column, a number below all its values, and then the
        number from which values lie beyond each bin."""
        starts, edges = ctypes.c_char_p(), ctypes.c_char_p()
        _call("XGDMatrixGetQuantileCut", self._rows.handle, {}, *map(ctypes.byref, (starts, edges)))
        return np.split(_copied(edges), _copied(starts)[1:-1].astype(np.intp))

    def predict(self, features: np.ndarray) -> np.ndarray:
        """Numbers, or one probability for each class."""
        features = _floats(features)
        request = {"type": 0, "training": False, "strict_shape": True, "missing": np.nan}
        request |= {"iteration_begin": 0, "iteration_end": self.rounds, "cache_id": 0}
        shape, values = ctypes.POINTER(ctypes.c_uint64)(), ctypes.POINTER(ctypes.c_float)()
        outputs = map(ctypes.byref, (shape, ctypes.c_uint64(), values))
        layout = features.__array_interface__
        _call("XGBoosterPredictFromDense", self._handle, layout, request, None, *outputs)
        predicted = np.ctypeslib.as_array(values, (shape[0], shape[1])).astype(float)
        if self._classes is None:
            return predicted[:, 0]
        return np.hstack([1 - predicted, predicted]) if self._classes == 2 else predicted
