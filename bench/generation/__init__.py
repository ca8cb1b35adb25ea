"""Synthetic rows for one table of the user's, checked for copying."""

from bench.generation.api import generate

__all__ = ["generate"]
