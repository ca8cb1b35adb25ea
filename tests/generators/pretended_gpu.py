"""A GPU that is only pretended: tensors stay on the CPU, and their storage carries a mark."""

from contextlib import ExitStack, contextmanager
from unittest import mock

import torch
from torch import Generator as CpuGenerator
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

GPU = torch.device("cuda", 0)
READ_BY_HOST = {"item", "tolist", "__bool__", "__float__", "__int__", "__index__"}
SIZED_BY_VALUES = {"nonzero", "unique", "bincount", "masked_select"}
MIX_DEVICES = {"copy_", "_has_compatible_shallow_copy_type", "view_as", "expand_as", "__set__"}


class GpuGenerator(CpuGenerator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls) if torch.device(device).type == "cuda" else CpuGenerator()


def on_gpu(value):
    return isinstance(value, Tensor) and hasattr(value.untyped_storage(), "is_pretended")


class PretendedGpu(TorchFunctionMode):
    """Raises where CUDA would. `stalls` counts the waits for the device, and copies to it."""

    stalls = 0

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords, name = dict(keywords or {}), function.__name__
        tensors = list(filter(torch.is_tensor, tree_leaves((arguments, keywords))))
        there = any(map(on_gpu, tensors))
        if name == "__get__" and there:
            answers = {"device": GPU, "is_cuda": True, "is_cpu": False}
            if function.__self__.__name__ in answers:
                return answers[function.__self__.__name__]
        if name == "numpy" and keywords.get("force"):
            return self._moved("cpu", arguments, {}).numpy(force=True)
        if name in ("to", "cpu", "cuda", "type_as"):
            return self._moved(name, arguments, keywords)
        if there and name != "_parse_to":
            self._check(name, arguments, tensors)
        if keywords.get("device") is not None and name != "_parse_to":
            there = torch.device(keywords["device"]).type == "cuda"
            keywords["device"] = "cpu" if there else keywords["device"]
            if name in ("tensor", "as_tensor") and there and not on_gpu(arguments[0]):
                self.stalls += 1
                return self._marked(function(*arguments, **keywords).clone())
        if there and type(keywords.get("generator")) is CpuGenerator:
            raise RuntimeError(f"{name} is given a generator of the CPU")
        result = function(*arguments, **keywords)
        return self._marked(result) if there and name != "copy_" else result

    def _check(self, name, arguments, tensors):
        if name in ("numpy", "__array__"):
            raise TypeError("a tensor on the GPU is read as an array")
        is_indexing = name in ("__getitem__", "__setitem__")
        indices = tree_leaves(arguments[1]) if is_indexing else []
        has_mask = any(getattr(index, "dtype", None) == torch.bool for index in indices)
        strays = [tensor for tensor in tensors if tensor.dim() and not on_gpu(tensor)]
        self.stalls += bool(has_mask or strays or name in READ_BY_HOST | SIZED_BY_VALUES)
        # CUDA copies an index, or a value that is assigned to a slice, from the host by itself.
        if strays and name not in MIX_DEVICES and not (is_indexing and on_gpu(arguments[0])):
            raise RuntimeError(f"{name} is given tensors on both the CPU and the GPU")

    def _moved(self, name, arguments, keywords):
        tensor, *rest = arguments
        there, dtype = {"cpu": False, "cuda": True}.get(name, on_gpu(tensor)), tensor.dtype
        for value in (*rest, keywords.get("device"), keywords.get("dtype")):
            if isinstance(value, Tensor):
                there, dtype = on_gpu(value), value.dtype
            elif isinstance(value, torch.dtype):
                dtype = value
            elif isinstance(value, str | torch.device):
                there = torch.device(value).type == "cuda"
        crosses = there != on_gpu(tensor)
        self.stalls += crosses
        result = tensor.to(dtype, copy=crosses or keywords.get("copy", False))
        return self._marked(result) if there else result

    def _marked(self, result):
        for tensor in filter(torch.is_tensor, tree_leaves(result)):
            tensor.untyped_storage().is_pretended = True
        return result


@contextmanager
def pretended_gpu():
    with ExitStack() as stack:
        for name in ("get_rng_state", "set_rng_state", "manual_seed", "device", "empty_cache"):
            stack.enter_context(mock.patch(f"torch.cuda.{name}"))
        stack.enter_context(mock.patch("torch.cuda.is_bf16_supported", return_value=False))
        stack.enter_context(mock.patch("torch.Generator", GpuGenerator))
        yield stack.enter_context(PretendedGpu())
