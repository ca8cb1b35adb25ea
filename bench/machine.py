"""What this machine has to share out."""

import os
import shutil
from functools import cache
from importlib.util import find_spec


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def gpus() -> list[str]:
    """The ids of the GPUs that torch can use. Importing it is slow, so the driver is seen first."""
    if not (shutil.which("nvidia-smi") and find_spec("torch")):
        return []
    import torch

    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    count = torch.cuda.device_count()
    return visible.split(",")[:count] if visible else [str(index) for index in range(count)]
