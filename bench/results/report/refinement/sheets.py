"""The TARDIS paper's tables. Each is made only if the run has the scores that it needs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bench.results.ranking.scales import bootstrap_interval
from bench.results.ranking.significance import signed_rank_p
from bench.results.ranking.summary import Summary
from bench.results.report.formats import as_csv, latex_page, markdown_page
from bench.results.report.refinement.families import (
    REAL,
    Family,
    find_families,
    gain,
    unrefined,
    utilities,
)
from bench.results.report.text import for_latex, for_markdown, number
from bench.results.store.folder import RunFolder

COMPARISONS = (
    ("refined_k", "real"),
    ("refined_k", "backbone"),
    ("backbone_k", "backbone"),
    ("refined_k", "backbone_k"),
    ("refined", "real"),
    ("refined", "backbone"),
)
SIDE_EFFECTS = ("precision", "recall", "dcr_share", "nndr")
STAGES = ("backbone", "representation", "generation", "selection", "distillation", "grid")
_ROLES = (
    "Columns ending in _k have k times the real rows, and the others as many as the real table. "
)
_PAIRED = "Scores are means over the splits on which every column has one. "
_GAINS = "A gain is in percent, and a lower RMSE is a gain."


@dataclass(frozen=True)
class Sheet:
    name: str
    title: str
    legend: str
    frame: pd.DataFrame
    generators: list[str]

    def cells(self) -> list[list[str]]:
        """The head, then the rows, as plain text."""
        head, rows = list(self.frame), self.frame.itertuples(index=False)
        return [head, *(list(map(_text, row, head)) for row in rows)]

    def files(self, risks: str) -> dict[str, str]:
        """`risks` gives the privacy verdict of the generators behind it."""
        legend = f"{self.legend} The privacy risk is {risks}."
        markdown = [list(map(for_markdown, row)) for row in self.cells()]
        latex = [list(map(for_latex, row)) for row in self.cells()]
        caption = for_latex(f"{self.title}. {legend}")
        return {
            f"{self.name}.csv": as_csv(self.frame.assign(privacy_risk=risks)),
            f"{self.name}.md": markdown_page(self.title, markdown, for_markdown(legend)),
            f"{self.name}.tex": latex_page(latex, caption),
        }


def _text(value: object, column: str) -> str:
    if not isinstance(value, float):
        return str(value)
    if column == "k" or (column == "p" and value < 1e-3):
        return f"{value:.3g}"
    return number(value, 2 if column.endswith("%") else 3)


def refinement_sheets(summary: Summary, folder: RunFolder) -> list[Sheet]:
    families = find_families(summary)
    gains = {family.name: _gains(summary, family) for family in families}
    compared = [label for family in families for label in family.roles.values()]
    is_tardis = summary.manifest.settings.protocol == "tardis"
    sheets = [
        Sheet(
            "gains",
            "Downstream utility",
            f"The TARDIS paper's Table 1. {_ROLES}{_PAIRED}{_GAINS}",
            _stacked(gains),
            compared,
        ),
        Sheet(
            "gains-summary",
            "Gains over the datasets",
            "Each dataset is one observation. Low and high bound the median's 95% bootstrap "
            "interval, and p is that of Wilcoxon's two-sided test, uncorrected. The gain of "
            "backbone_k over backbone is what more rows give without any refinement.",
            _stacked({name: _over_datasets(table) for name, table in gains.items()}),
            compared,
        ),
        Sheet(
            "side-effects",
            "Fidelity, diversity and privacy",
            "The paper's Table 2: the mean and standard deviation over the datasets that all rows "
            "have. Precision, recall and nndr depend on the row count, so compare at equal k.",
            _stacked({family.name: _side_effects(summary, family) for family in families}),
            compared,
        ),
        Sheet(
            "backbones",
            "Backbones",
            f"The paper's Appendix B: unrefined generators at the real row count. {_PAIRED}"
            f"The last column is the mean gain over real rows. {_GAINS}",
            _backbones(summary) if is_tardis else pd.DataFrame(),
            [found[1] for found in unrefined(summary).values() if 1 in found],
        ),
        Sheet(
            "stages",
            "Seconds in each stage",
            "The paper's Table 9: wall-clock means over repeats, without tuning. The backbone's "
            "training counts even where it was reused. Generation is Stage II, selection is Stage "
            "III, and grid is the judging on validation rows. Each includes the fit's own search.",
            _stages(summary, folder, families),
            [label for family in families for label in family.refined.values()],
        ),
    ]
    return [sheet for sheet in sheets if len(sheet.frame)]


def _stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """One under another, with a column that tells them apart if there are several."""
    filled = [table.assign(refinement=name) for name, table in tables.items() if len(table)]
    if not filled:
        return pd.DataFrame()
    stacked = pd.concat(filled, ignore_index=True)
    names = stacked.pop("refinement")
    if len(tables) > 1:
        stacked.insert(1, "refinement", names)
    return stacked


def _gains(summary: Summary, family: Family) -> pd.DataFrame:
    table = utilities(summary, family.roles)
    gains = {
        f"{of} over {over} %": gain(table, of, over)
        for of, over in COMPARISONS
        if of in table and over in table
    }
    if not any(name.startswith("refined") for name in gains):
        return pd.DataFrame()
    table.insert(1, "splits", table.pop("splits"))
    table.insert(2, "k", family.factor)
    return table.assign(**gains).reset_index()


def _over_datasets(table: pd.DataFrame) -> pd.DataFrame:
    gains = table[[name for name in table if name.endswith("%")]].dropna(axis=1, how="all")
    interval = bootstrap_interval(gains, np.median)
    columns = {
        "gain": {name: name.removesuffix(" %") for name in gains},
        "mean %": gains.mean(),
        "median %": gains.median(),
        "low %": interval["low"],
        "high %": interval["high"],
        "p": {name: signed_rank_p(values.to_numpy()) for name, values in gains.items()},
        "wins": (gains.round(12) > 0).sum(),
        "datasets": gains.count(),
    }
    return pd.DataFrame(columns, gains.columns)


def _side_effects(summary: Summary, family: Family) -> pd.DataFrame:
    labels = {role: label for role, label in family.roles.items() if role != "real"}
    columns: dict[str, np.ndarray] = {}
    for name in filter(summary.has_values, SIDE_EFFECTS):
        means = summary.metrics[name].mean[list(labels.values())].dropna()
        columns |= {name: means.mean().to_numpy(), f"{name} sd": means.std().to_numpy()}
    factors = [family.factor if role.endswith("_k") else 1.0 for role in labels]
    return pd.DataFrame({"table": list(labels), "k": factors, **columns} if columns else {})


def _backbones(summary: Summary) -> pd.DataFrame:
    labels = {name: found[1] for name, found in unrefined(summary).items() if 1 in found}
    keys = dict(enumerate([REAL, *labels]))
    table = utilities(summary, dict(enumerate([REAL, *labels.values()])))
    present = [key for key in keys if key in table]
    if 0 not in present or len(present) < 3 or not len(table):
        return pd.DataFrame()
    scores = table[present].T
    scores.columns = [f"{name} ({metric})" for name, metric in table["metric"].items()]
    scores.insert(0, "generator", [keys[key] for key in present])
    return scores.assign(**{"over real %": [gain(table, key, 0).mean() for key in present]})


def _stages(summary: Summary, folder: RunFolder, families: list[Family]) -> pd.DataFrame:
    places = {label: (family.name, k) for family in families for k, label in family.refined.items()}
    rows: dict[str, list[list[str | float]]] = {family.name: [] for family in families}
    for experiment in summary.manifest.experiments:
        record = folder.read_record(experiment.generate) if experiment.generator in places else None
        if record and (seconds := record.notes.get("stage_seconds")):
            name, factor = places[experiment.generator]
            spent = (float(seconds.get(stage, 0)) for stage in STAGES)
            rows[name].append([experiment.dataset, factor, *spent])
    tables = {name: pd.DataFrame(rows[name], columns=["dataset", "k", *STAGES]) for name in rows}
    means = {name: table.groupby(["dataset", "k"]).mean() for name, table in tables.items()}
    return _stacked({name: table.reset_index() for name, table in means.items()})
