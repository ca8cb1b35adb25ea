"""In-context predictors, for the generators that are built on one. Importing this is cheap."""

from typing import Literal

Role = Literal["classifier", "regressor"]
ROLES: tuple[Role, ...] = ("classifier", "regressor")
MAX_CLASSES = 10
"""The most that a predictor is asked to tell apart."""
