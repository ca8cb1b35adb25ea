"""The strength of guidance along a trajectory, and the KL weight along the β-VAE's training."""

import math

GUIDANCE_SCHEDULES = ("constant", "linear", "cosine", "sine")
KL_SCHEDULES = (*GUIDANCE_SCHEDULES, "cyclical")
BETA_MIN = 0.5
CYCLES = 4


def scheduled(name: str, done: float, low: float, high: float) -> float:
    """The value once the share `done` has passed. Linear and cosine fall, and sine rises."""
    falling = (1 + math.cos(math.pi * done)) / 2
    share = {"constant": 1.0, "linear": 1 - done, "cosine": falling, "sine": 1 - falling}[name]
    low = min(low, high)
    return low + share * (high - low)


def kl_weight(name: str, done: float, high: float) -> float:
    """Unlike the linear guidance schedule, the linear and cyclical ones here rise from 0."""
    if name == "linear":
        return high * done
    if name == "cyclical":
        return high * (CYCLES * done % 1)
    return scheduled(name, done, BETA_MIN, high)
