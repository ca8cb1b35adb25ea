"""TabFORGE: diffusion over the per-feature embeddings of a frozen in-context predictor."""

from bench.generators.tabforge.generator import TabForge, TabForgeMini

__all__ = ["TabForge", "TabForgeMini"]
