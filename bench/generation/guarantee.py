"""When `generate` may call its output differentially private."""

from dataclasses import dataclass

from bench.reading.declared import Declaration
from bench.reading.table import Table


@dataclass(frozen=True)
class Guarantee:
    epsilon: float | None
    """None where the real rows shaped more of the output than the generator's budget covers."""
    sentence: str


def guarantee_of(
    budget: tuple[float, float], declaration: Declaration | None, table: Table, has_rows: bool
) -> Guarantee:
    """`has_rows` says whether the user chose the number of rows."""
    gaps = {
        "its levels and bounds come from the real rows (declare them with --schema)": (
            declaration is None
        ),
        "it is as long as the real table (give --rows)": not has_rows,
        f"epsilon covers one row, and a person has several, by {table.group}": (
            table.group is not None
        ),
    }
    if causes := [cause for cause, holds in gaps.items() if holds]:
        return Guarantee(None, f"The output has no privacy guarantee: {'; '.join(causes)}.")
    epsilon, delta = budget
    sentence = (
        f"The output is differentially private for each row, with epsilon {epsilon:g} and delta "
        f"{delta:g}, provided that the schema was not read off these rows."
    )
    if declaration and declaration.split:
        sentence += " `export` reads it off them: put public levels and bounds in their place."
    return Guarantee(epsilon, f"{sentence} That covers no message, verdict or report.")
