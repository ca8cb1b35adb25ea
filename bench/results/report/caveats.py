"""What a reader must know about a run before trusting its ranking."""

from collections import defaultdict
from collections.abc import Iterable

from bench.results.ranking.standings import NET, Standings
from bench.results.report.stored import left_out, stored_origins
from bench.results.report.text import counted, listed, some

_OLDER = "from an older version"


def caveats(standings: Standings) -> list[str]:
    summary, notes = standings.summary, []
    if summary.unfinished:
        notes.append(
            f"This run is unfinished: {summary.unfinished:,} of its {summary.requested:,} scores "
            "are still missing. The same command completes it."
        )
    notes += stored_origins(standings) + left_out(standings)
    notes += selection(standings) + disqualified(standings)
    if standings.headline:
        notes += _about_coverage(standings, standings.headline)
        if summary.failures[standings.order].any():
            rule = failure_rule(standings, standings.headline)
            notes.append(f"In the ranking, {rule}. The other means leave failures out.")
    entries = standings.manifest.generators
    if searched := [label for label in standings.order if entries[label].searches]:
        notes.append(
            f"Searched its own settings on the validation rows, which counts as fitting time: "
            f"{some(searched)}."
        )
    if old := [label for label in standings.order if entries[label].outdated]:
        notes.append(f"Scored with older code: {some(old)}. Run them again to compare fairly.")
    if loose := [label for label in standings.order if entries[label].debug]:
        notes.append(
            f"Run with --debug, without isolation or limits: {some(loose)}. Run them again "
            "without it before you rely on their scores."
        )
    notes += older_metrics(standings)
    return notes


def _about_coverage(standings: Standings, metric: str) -> list[str]:
    scores, notes = standings.summary.scores, []
    asked = scores[scores["metric"] == metric].groupby("generator")["dataset"].nunique()
    tried, total = asked.reindex(standings.order, fill_value=0), len(standings.summary.datasets)
    if fewer := [f"{label} ({count})" for label, count in tried.items() if 0 < count < asked.max()]:
        notes.append(
            f"Tried on only some of the {counted(total, 'dataset')}, so their means do not compare "
            f"directly with the others': {listed(fewer)}."
        )
    if never := list(tried.index[tried == 0]):
        notes.append(
            f"Not ranked, since they have no {metric} yet: {listed(never)}. `bench run` with their "
            "names adds it, and `bench report --rank-by` ranks by another metric."
        )
    return notes


def marked(standings: Standings, label: str) -> str:
    """A generator's name where only plain text can show that it is highlighted."""
    return ("▸ " if label in standings.highlighted else "") + standings.summary.shown(label)


def risks_of(standings: Standings, labels: Iterable[str]) -> str:
    """For a table or figure that has no row for each generator."""
    by_risk = defaultdict(list)
    for label in dict.fromkeys(labels):
        if label in standings.summary.generators:
            by_risk[standings.risks[label]].append(label)
    return "; ".join(f"{risk} for {listed(names)}" for risk, names in by_risk.items())


def older_metrics(standings: Standings) -> list[str]:
    scores = standings.summary.scores
    reasons = [text for text in scores["reason"].unique() if str(text).startswith(_OLDER)]
    metrics = list(scores.loc[scores["reason"].isin(reasons), "metric"].unique())
    return [f"Some scores of {some(metrics, 2)} are from an older version."] if metrics else []


def disqualified(standings: Standings) -> list[str]:
    cheats = [label for label in standings.order if label in standings.summary.disqualified]
    return [f"Not ranked, for replaying test or holdout rows: {listed(cheats)}."] if cheats else []


def selection(standings: Standings) -> list[str]:
    shown, total = len(standings.order), len(standings.summary.generators)
    return [f"Shown: {shown} of the run's {total} generators."] if shown < total else []


def failure_rule(standings: Standings, metric: str) -> str:
    if standings.fill == "mean":
        rule = "a failure counts as the other generators' mean"
        return rule + (", and invalid output as the worst score" if metric == NET else "")
    return "a failure counts as the worst score" + (", and at most 0" if metric == NET else "")


def unavailable(standings: Standings) -> dict[str, list[str]]:
    """By reason, the generators and datasets that could not be run, and the tables declined."""
    manifest, names = standings.manifest, defaultdict(list)
    for entries in (manifest.generators, manifest.datasets):
        for name, entry in entries.items():
            if entry.unavailable:
                names[entry.unavailable].append(name)
    absent = [name for listing in names.values() for name in listing]
    not_run = standings.summary.not_run
    declined = not_run[~(not_run["generator"].isin(absent) | not_run["dataset"].isin(absent))]
    for label, rows in declined.groupby("generator", sort=False):
        names[rows["reason"].iloc[0]].append(f"{label} on {some(list(rows['dataset'].unique()))}")
    return dict(names)
