"""The search within a fit: first the guidance, then Stage III on the pool that won."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from bench.generators.tardis.judging import Judgement


@dataclass(frozen=True)
class Recipe:
    """One setting of all that is searched."""

    guidance: str
    gamma_max: float
    selector: str
    distilled: bool


@dataclass(frozen=True)
class Grid:
    """The values in play. The first of each is kept unless another is clearly better."""

    guidances: Sequence[tuple[str, float]]
    selectors: Sequence[str]
    distillations: Sequence[bool]

    @classmethod
    def relabelling(cls, recipe: Recipe) -> "Grid":
        """The recipe, and the same with distillation switched."""
        distillations = [recipe.distilled, not recipe.distilled]
        return cls([(recipe.guidance, recipe.gamma_max)], [recipe.selector], distillations)

    @property
    def first(self) -> Recipe:
        return Recipe(*self.guidances[0], self.selectors[0], self.distillations[0])

    def __len__(self) -> int:
        return len(self.guidances) + len(self.selectors) * len(self.distillations) - 1


@dataclass
class Search:
    judge: Callable[[Recipe], Judgement]
    margin: float
    """The standard errors by which a recipe must beat the one that it would replace."""
    max_lean: float
    """How much more than the first recipe's its rows may lean towards the training rows."""
    must_stop: Callable[[], bool]
    tried: int = 0

    def best(self, grid: Grid) -> tuple[Recipe, Judgement]:
        held = grid.first, self._judged(grid.first)
        limit = held[1].lean + self.max_lean
        guided = (
            replace(grid.first, guidance=space, gamma_max=gamma) for space, gamma in grid.guidances
        )
        held = self._challenged(held, guided, limit)
        selected = (
            replace(held[0], selector=selector, distilled=distilled)
            for selector in grid.selectors
            for distilled in grid.distillations
        )
        return self._challenged(held, selected, limit)

    def _challenged(
        self, held: tuple[Recipe, Judgement], recipes: Iterable[Recipe], lean_limit: float
    ) -> tuple[Recipe, Judgement]:
        best = held
        for recipe in recipes:
            if recipe == held[0] or self.must_stop():
                continue
            judged = self._judged(recipe)
            gains = held[1].row_losses - judged.row_losses
            is_clear = gains.mean() > self.margin * gains.std() / math.sqrt(len(gains))
            if is_clear and judged.lean <= lean_limit and judged.loss < best[1].loss:
                best = recipe, judged
        return best

    def _judged(self, recipe: Recipe) -> Judgement:
        self.tried += 1
        return self.judge(recipe)
