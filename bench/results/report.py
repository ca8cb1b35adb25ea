"""Build a run's `report/` folder."""

from pathlib import Path

from bench.results.ranking import leaderboard
from bench.results.store import RunFolder


def build_report(folder: RunFolder, fill: str = "worst") -> Path:
    manifest = folder.read_manifest()
    table = leaderboard(folder.scores(manifest), manifest, fill)
    folder.report_path.parent.mkdir(exist_ok=True)
    table.to_csv(folder.report_path.with_name("leaderboard.csv"), index=False)
    folder.report_path.write_text(table.to_html(index=False), encoding="utf-8")
    return folder.report_path
