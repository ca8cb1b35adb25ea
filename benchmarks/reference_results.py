"""Fill `results/core` from a finished run on `core`, and print the table of results/README.md.

    python -m benchmarks.reference_results runs/core

Costs are CPU seconds. The TabFORGE paper's means are over those of the tables that it has.
"""

import shutil
import sys
from pathlib import Path

import pandas as pd

from bench.results.ranking.published import published_values
from bench.results.ranking.standings import leaderboard
from bench.results.report.formats import as_csv
from bench.results.store.folder import RunFolder
from bench.results.store.records import REFERENCES
from benchmarks.write_reference import in_cpu_seconds

RESULTS = Path(__file__).parents[1] / "results" / "core"
FIGURES = ("gain-against-leak.png", "fitting.png")
HEADLINES = {"net_utility": "`net_utility`", "utility_gain": "Gain", "leak": "Leak"}
COMPARED = {
    "local_utility": "Local utility",
    "shape": "Shape",
    "alpha_precision": "α-precision",
    "beta_recall": "β-recall",
}


def row_of(name: str, ours: pd.DataFrame, paper: pd.DataFrame, risk: str) -> dict[str, str]:
    """`ours` and `paper` have a generator's mean scores by dataset."""
    means, theirs = ours.mean(), paper.reindex(ours.index, columns=list(COMPARED))
    is_partial = 0 < theirs.count().min() < len(ours)
    row = {"Generator": f"`{name}`" + " †" * bool(is_partial)}
    row |= {title: f"{means[metric]:.2f}".replace("-", "−") for metric, title in HEADLINES.items()}
    row |= {"`attack_auc`": f"{means['attack_auc']:.3f}", "Privacy risk": risk}
    row["Global utility"] = f"{means['global_utility']:.3f}"
    for metric, title in COMPARED.items():
        published = f" ({theirs[metric].mean():.3f})" if theirs[metric].count() else ""
        row[title] = f"{means[metric]:.3f}{published}"
    row["`dcr_share`"] = f"{means['dcr_share']:.3f}"
    seconds = ours["fit_seconds"] + ours["sample_seconds"]
    spent = "" if name in REFERENCES else f"{seconds.mean():.1f} / {seconds.max():.1f}"
    return row | {"CPU-seconds, mean / most": spent}


def main(folder: RunFolder) -> None:
    manifest = folder.read_manifest()
    scores = in_cpu_seconds(folder.scores(manifest), folder)
    board = leaderboard(scores, manifest)
    (RESULTS / "scores.csv").write_text(as_csv(scores), "utf-8")
    (RESULTS / "leaderboard.csv").write_text(as_csv(board), "utf-8")
    for name in FIGURES:
        shutil.copyfile(folder.path / "report" / "figures" / name, RESULTS / name)
    ours = scores.pivot_table("value", ["generator", "dataset"], "metric")
    paper = published_values().pivot_table("mean", ["generator", "dataset"], "metric")
    rows = []
    for name, risk in board.groupby("generator", sort=False)["privacy_risk"].first().items():
        original = str(name).removesuffix("-mini")
        is_published = original in paper.index and name not in REFERENCES
        theirs = paper.loc[original] if is_published else pd.DataFrame()
        rows.append(row_of(str(name), ours.loc[name], theirs, risk))
        if manifest.generators[name].provenance == "approximation":
            rows[-1]["Generator"] = rows[-1]["Generator"].replace(f"{name}`", f"{name}` (approx.)")
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(list(row.values()) for row in rows)]
    print("\n".join(f"| {' | '.join(line)} |" for line in lines))


if __name__ == "__main__":
    main(RunFolder(sys.argv[1]))
