"""Our reimplementations beside upstream code, at one thread each.

    python benchmarks/parity same|defaults|published [GENERATOR ...] [--out runs/parity]

`same` runs both sides with the same settings, and prints the parity table of docs/generators.md.
`defaults` runs ours at `standard` and synthcity's at its defaults, for docs/performance.md.
`published` switches parts of the TabFORGE paper's pipeline on, and prints its values beside them.

Each resumes. They build the packages' environments, clone two repositories, and need `Rscript`
with rpart and stringr for `cart`. Times are CPU-seconds inside `fit` and `sample`. The first fit of
each process is left out of them, since it pays for imports and compiling.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd
from pairs import DEFAULTS, PAIRS, PUBLISHED, Pair
from sides import Laboratory, Side

from bench.results.ranking.published import published_values

TABLES = ["fitness", "fiat500", "tardis/contraceptive"]
QUALITY = ["shape", "trend", "global_utility"]
AS_GOOD = 0.01
"""Quality is equal where no mean score is further than this below upstream's."""


def gaps(ours: pd.DataFrame, theirs: pd.DataFrame) -> dict[str, str]:
    """Ours less theirs, and its standard error from the spread between the splits of a table."""
    by_table = (ours[QUALITY] - theirs[QUALITY]).groupby("table")
    errors = (by_table.var().mean() / len(ours)) ** 0.5
    return {name: f"{by_table.mean()[name].mean():+.3f} ± {errors[name]:.3f}" for name in QUALITY}


def times_faster(ours: pd.DataFrame, theirs: pd.DataFrame) -> pd.Series:
    return theirs["seconds"].groupby("table").median() / ours["seconds"].groupby("table").median()


def compare(name: str, pair: Pair, lab: Laboratory) -> Iterator[dict[str, str]]:
    def measure(side: Side) -> pd.DataFrame:
        return lab.measure(side, TABLES, pair.repeats, QUALITY)

    def spelt(ratios: pd.Series) -> str:
        return f"{ratios.min():.1f} to {ratios.max():.1f}"

    ours, theirs = measure(pair.ours), measure(pair.theirs)
    row = {
        "generator": name,
        "upstream's scores": ", ".join(f"{score:.3f}" for score in theirs[QUALITY].mean()),
        **gaps(ours, theirs),
        "times faster": spelt(times_faster(ours, theirs)),
        "at equal quality": "under 2",
    }
    for side in (pair.ours, Side(name, "quick"), Side(name)):
        own = measure(side)
        is_as_good = (own[QUALITY].mean() >= theirs[QUALITY].mean() - AS_GOOD).all()
        if is_as_good and (ratios := times_faster(own, theirs)).min() >= 2:
            row["at equal quality"] = (
                "the same" if side is pair.ours else f"{spelt(ratios)} at {side.preset}"
            )
            break
    if pair.large_tables:
        sides = (lab.measure(s, pair.large_tables, 3, ["shape"]) for s in (pair.ours, pair.theirs))
        row["at equal quality"] += f"; {spelt(times_faster(*sides))} on large tables"
    yield row
    if pair.off or pair.theirs_changed:
        sides = measure(pair.ours.changed(*pair.off)), measure(pair.theirs_changed or pair.theirs)
        changes = ", ".join(
            [*pair.off, *(["upstream on our scores"] if pair.theirs_changed else [])]
        )
        yield {"generator": name, "experiment": changes, **gaps(*sides)}
    if pair.longer:
        longer = lab.measure(pair.theirs.changed(**pair.longer), TABLES, 1, QUALITY)
        left = (ours.loc[longer.index] - longer)[QUALITY].mean().map("{:+.3f}".format)
        yield {"generator": name, "experiment": "upstream trained four times as long", **left}


def same(names: Sequence[str], out: Path) -> None:
    lab = Laboratory(out)
    rows = [row for name in names or PAIRS for row in compare(name, PAIRS[name], lab)]
    for is_experiment in (False, True):
        show([row for row in rows if ("experiment" in row) == is_experiment])


def defaults(names: Sequence[str], out: Path) -> None:
    lab, rows, metrics = Laboratory(out), [], ["shape", "local_utility"]
    # The first table, which no other mode fits, is there to be left out of the times.
    tables = ["tardis/insurance", "credit", "concrete", "bankchurn"]
    for name in names or DEFAULTS:
        ours, theirs = (
            lab.measure(side, tables, 1, metrics).drop(tables[0], level="table")
            for side in (Side(name), DEFAULTS[name])
        )
        lead = (ours[metrics] - theirs[metrics]).mean().round(3)
        rows.append({"generator": name, **times_faster(ours, theirs).round(1), **lead})
    show(rows)


def published(names: Sequence[str], out: Path) -> None:
    metrics = ["shape", "alpha_precision", "beta_recall", "authenticity_paper"]
    paper, rows = published_values().pivot_table("mean", ["generator", "dataset"], "metric"), []
    for name in names or PUBLISHED:
        tables, repeats, steps = PUBLISHED[name]
        scores = {"ours": Laboratory(out).measure(Side(name), tables, repeats, metrics)}
        for step, side in steps.items():
            scores[step] = Laboratory(out, as_tabstruct=True).measure(
                side, tables, repeats, metrics
            )
        scores["published"] = paper.loc[name].loc[tables]
        rows += [
            {"generator": name, "run": step, **own[metrics].mean().round(2)}
            for step, own in scores.items()
        ]
    show(rows)


def show(rows: Sequence[dict]) -> None:
    print(pd.DataFrame(rows).to_markdown(index=False, disable_numparse=True), end="\n\n")


def main() -> None:
    modes = {mode.__name__: mode for mode in (same, defaults, published)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("mode", choices=modes)
    parser.add_argument("generators", nargs="*", help="by default, all that the mode has")
    parser.add_argument("--out", type=Path, default=Path("runs/parity"))
    arguments = parser.parse_args()
    modes[arguments.mode](arguments.generators, arguments.out)


if __name__ == "__main__":
    main()
