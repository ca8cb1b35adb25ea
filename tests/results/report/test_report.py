import html
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from bench.cli.main import main
from bench.results.ranking.standings import Standings
from bench.results.report.build import build_report, write_report
from bench.results.report.figures.canvas import DPI
from bench.results.report.terminal import format_standings
from bench.results.report.tuning import read_histories
from bench.results.store.folder import RunFolder
from bench.results.store.records import DatasetEntry, Search, Trial
from tests.results.browser import CHROMIUM, chromium_tab
from tests.results.runs import AWKWARD_NAMES, LOG, METRICS, scores_of, write_run
from tests.tables import dependent_table

RARE_LEVEL, OUTLIER = "a-rare-level", 7654321.5
PAPER = [
    f"paper/{name}"
    for name in ("main.csv", "main.md", "main.tex", "methods.md", "methods.tex", "references.bib")
]


def text_of(page):
    body = re.sub(r"<(script|style).*?</\1>", "", page.read_text("utf-8"), flags=re.S)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def files_of(folder):
    root = folder.report_path.parent
    return {path.relative_to(root).as_posix() for path in root.rglob("[!.]*.*")}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Awkward names for generators, datasets, columns and levels; a failure; tuning."""
    table = dependent_table(300).set_axis(AWKWARD_NAMES[:5], axis=1)
    table.iloc[0, 0] = OUTLIER
    table["kind"] = pd.Categorical([RARE_LEVEL, *(AWKWARD_NAMES * 300)[:299]])
    folder = write_run(
        tmp_path_factory.mktemp("run"),
        ["arf+tuned", "copier", *AWKWARD_NAMES[:5], "arf"],
        ["credit", "tardis/adult", "../x", *AWKWARD_NAMES[:4]],
        table=table,
        fails=lambda *place: place == ("credit", "$x$", 1),
    )
    manifest = folder.read_manifest()
    manifest.datasets["credit"].published_name = "credit"
    manifest.generators["arf+tuned"].name = "arf"
    manifest.generators["$x$"].family = "own"
    manifest.generators["arf"].checked_against = "arfpy 0.1.1"
    manifest.generators["arf"].departure = "It clips <its> draws."
    folder.write_manifest(manifest)
    build_report(folder)
    return folder


def test_a_card_says_what_its_generator_was_checked_against(run):
    text = text_of(run.report_path)
    assert text.count("Checked against arfpy 0.1.1. It clips <its> draws.") == 1
    assert "Not checked against upstream code." in text


def test_the_files(run):
    figures = [
        "gain-against-leak",
        "quality",
        "fitting",
        "tradeoffs",
        "cost",
        "critical-difference",
        "wins",
    ]
    files = files_of(run)
    tables = {name for name in files if name.startswith("tables/")}
    assert len(tables) == 3 * 7
    by_dataset = {name for name in files if name.startswith("by-dataset/")}
    assert len(by_dataset) == 3 * len(METRICS)
    assert files - tables - by_dataset == {
        *PAPER,
        *("index.html", "leaderboard.csv", "pairwise.csv", "published.csv", "tuning.csv"),
        *(f"figures/{name}.{kind}" for name in figures for kind in ("png", "pdf")),
    }
    board = pd.read_csv(run.report_path.with_name("leaderboard.csv"))
    assert list(board.columns[:3]) == ["generator", "metric", "adtm"]
    assert "'=1+1" in set(board["generator"])


def test_the_page_says_what_happened_and_nothing_private(run):
    text, source = text_of(run.report_path), run.report_path.read_text("utf-8")
    assert "Which generator should I use? arf+tuned. It ranks best on net utility" in text
    assert "$x$ Out of time no result in 60 s 1 credit" in text
    assert "width=64, rate=0.001235" in text
    assert all(name in text for name in AWKWARD_NAMES[:5])
    assert not any(secret in source for secret in (LOG, RARE_LEVEL, str(int(OUTLIER))))


def test_every_exported_table_has_the_verdict_and_none_says_ours(run):
    root = run.report_path.parent
    for name in files_of(run) - {"paper/methods.md", "paper/methods.tex"}:
        if name.endswith((".csv", ".md", ".tex", ".html")):
            text = (root / name).read_text("utf-8")
            assert "risk" in text and "(ours)" not in text, name
            assert "copier" not in text or re.search(r"copier\b.*\bhigh", text), name


def test_tuning_keeps_the_objectives_sign_and_shows_the_test_scores(tmp_path):
    folder = write_run(tmp_path, ["a+tuned", "a", "b+tuned"], ["d"], ["shape"], repeats=1)
    manifest = folder.read_manifest()
    for experiment in manifest.experiments:
        if experiment.tune:
            record = folder.read_tuning(experiment.tune)
            trials = [
                Trial(number=0, options={}, value=-0.8),
                Trial(number=1, options={"k": 1}, value=-0.9),
            ]
            record.search = Search(
                objective="shape", chosen={"k": 1}, used_defaults=False, trials=trials
            )
            folder.write_record(record)
    text = text_of(build_report(folder))
    shape = folder.scores(manifest).set_index("generator")["value"]
    with_plain, alone = pd.read_csv(tmp_path / "report" / "tuning.csv").itertuples()
    assert (with_plain.default_value, with_plain.best_value) == (0.8, 0.9)
    tested = with_plain.test_default, with_plain.test_tuned
    assert tested == pytest.approx((shape["a"], shape["a+tuned"]), abs=1e-5)
    assert f"shape went from {shape['a']:.3f} to {shape['a+tuned']:.3f}" in text
    assert pd.isna(alone.test_default) and "the run lacks this generator untuned" in text


def test_only_comparable_published_values_stand_beside_ours(run):
    compared = pd.read_csv(run.report_path.with_name("published.csv"))
    assert set(compared["dataset"]) == {"credit"}
    assert set(compared["generator"]) == {"arf+tuned", "arf", "real-train", "real-holdout"}
    assert set(compared["metric"]) == {"shape", "alpha_precision", "beta_recall", "local_utility"}
    assert text_of(run.report_path).count(" paper 1.00") >= 3


def test_a_trial_that_memorises_is_never_the_best(run):
    manifest = run.read_manifest()
    history = read_histories(run, Standings(run.scores(manifest), manifest))[0]
    trials = run.read_tuning(manifest.experiments[0].tune).search.trials
    sound = [trial.value for trial in trials if trial.state == "ok" and not trial.memorises]
    assert (history.default_value, history.best_value) == (1, min(sound))


@pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")
def test_the_page_in_a_browser(run, tmp_path):
    def sort_by(column):
        return tab.evaluate(
            f"""document.querySelectorAll('#ranking thead button')[{column}].click();
            [...document.getElementById('ranking').tBodies[0].rows]
              .map(row => row.cells[{column}].firstChild.textContent)"""
        )

    with chromium_tab(tmp_path) as tab:
        for width in (1366, 375):
            tab.open(run.report_path, width)
            tab.evaluate(
                "document.querySelectorAll('details').forEach(node => node.open = true);"
                "new Promise(done => setTimeout(done, 100))"
            )
            assert tab.evaluate("document.documentElement.scrollWidth") <= width
            drawn = tab.evaluate("document.querySelector('.plots').textContent")
            assert all(name in drawn for name in AWKWARD_NAMES[:5])
            assert tab.evaluate("document.scripts.length") == 3
            assert tab.evaluate("[...document.images].every(node => node.naturalWidth > 0)")

            leaks = list(map(float, sort_by(5)))
            assert leaks == sorted(leaks) != leaks[::-1]
            assert list(map(float, sort_by(5))) == leaks[::-1]
            assert sort_by(1) == list("12345678")

            assert not tab.seen("Log.entryAdded", "Runtime.exceptionThrown")
            urls = {event["request"]["url"] for event in tab.seen("Network.requestWillBeSent")}
            assert {url for url in urls if not url.startswith("data:")} == {
                run.report_path.as_uri()
            }


@pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")
@pytest.mark.parametrize("width", [1366, 375])
def test_the_page_can_be_read_linked_to_and_copied_from(run, tmp_path, width):
    def of_all(selector, expression):
        return tab.evaluate(
            f"[...document.querySelectorAll('{selector}')].map(node => {expression})"
        )

    with chromium_tab(tmp_path) as tab:
        tab.open(run.report_path, width)
        first_screen = "#findings .answers strong" + (", #findings img" if width > 1000 else "")
        bottoms = of_all(first_screen, "node.getBoundingClientRect().bottom")
        assert len(bottoms) >= 3 and max(bottoms) < 768
        # The figures' 8-point text, in pixels.
        sizes = of_all("img", f"node.width / node.naturalWidth * {DPI} * 8 / 72")
        assert min(sizes) > 9

        links = set(of_all("a", "node.getAttribute('href')"))
        anchors = {link[1:] for link in links if link.startswith("#")}
        assert anchors <= set(of_all("[id]", "node.id"))
        assert {"dataset-credit", "generator-copier"} <= anchors
        assert {link for link in links if not link.startswith("#")} == files_of(run) - {
            "index.html"
        }
        tab.evaluate("location.hash = '#dataset-credit'; new Promise(done => setTimeout(done, 50))")
        assert of_all(":target", "node.open") == [True]

        copied = of_all("#dataset-credit td[class^=place]", "node.innerText.split(/\\s/)[0]")
        assert len(copied) > 20 and all(re.fullmatch(r"-?\d+(\.\d{1,3})?", text) for text in copied)
        scaled = " ".join(of_all("#scaled-scores th", "node.textContent"))
        assert "shape" in scaled and not re.search("dcr|leak|attack|authenticity|match", scaled)

        tab.evaluate("document.querySelectorAll('details').forEach(node => node.open = true)")
        of_all(".scroll", "node.scrollLeft = 9999")
        left = "getBoundingClientRect().left"
        shifts = of_all(
            ".scroll tr > :first-child", f"node.{left} - node.closest('.scroll').{left}"
        )
        assert shifts and max(map(abs, shifts)) < 1


def test_a_rebuild_removes_its_own_stale_files_and_no_others(run, tmp_path):
    shutil.copytree(run.report_path.parent, tmp_path / "report")
    (tmp_path / "report" / "tables" / "mine.tex").write_text("kept")
    folder = write_run(tmp_path, ["a"], ["new"], ["shape"], repeats=1)
    build_report(folder)
    assert files_of(folder) == {
        *("index.html", "leaderboard.csv", "figures/quality.png", "figures/quality.pdf"),
        *(*PAPER, "by-dataset/shape.csv", "by-dataset/shape.md", "by-dataset/shape.tex"),
        *("tables/new.csv", "tables/new.md", "tables/new.tex", "tables/mine.tex"),
    }


FEW = ["shape", "trend", "fit_seconds"]


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ({"generators": ["a"], "datasets": ["d"], "repeats": 1}, "It is the only generator"),
        ({"generators": ["a"], "references": [], "metrics": FEW}, "privacy risk is unknown"),
        ({"generators": ["copier"], "metrics": ["dcr_share"]}, "None of these"),
        ({"metrics": ["fit_seconds"], "datasets": ["d"]}, "ranks best on fit seconds"),
        ({"fails": lambda *place: True}, "there is no ranking"),
        ({"fails": lambda d, g, r: g == "poor", "metrics": FEW}, "counts as the worst score"),
        ({"generators": []}, "there is no ranking"),
        ({"datasets": []}, "there is no ranking"),
    ],
)
def test_runs_of_every_shape(tmp_path, shape, expected):
    assert expected in text_of(build_report(write_run(tmp_path, **shape)))


def test_an_unfinished_run_with_holes_and_unavailable_parts(tmp_path):
    folder = write_run(tmp_path, ["a", "b", "c"], metrics=FEW, references=["real-train"])
    manifest = folder.read_manifest()
    for experiment in manifest.experiments:
        if experiment.generator == "a" and experiment.dataset != "first":
            experiment.generate = experiment.score = "not-done"
        if experiment.generator == "c":
            experiment.unavailable = manifest.generators["c"].unavailable = "install the extra"
    manifest.datasets["far"] = DatasetEntry(unavailable="no network")
    folder.write_manifest(manifest)
    text = text_of(build_report(folder))
    for phrase in ("unfinished", "a (1)", "c : install the extra", "far : no network"):
        assert phrase in text


def test_undefined_scores_are_listed_once_for_each_reason(tmp_path):
    scores = {"d": {"a": 0.9, "b": 0.8}, "e": {"a": "undefined", "b": "undefined"}}
    standings = Standings(*scores_of({"shape": scores, "trend": scores}))
    assert text_of(write_report(standings, RunFolder(tmp_path))).count("shape and trend on e:") == 1


def test_the_command_rebuilds_with_another_fill(tmp_path, capsys):
    folder = write_run(tmp_path, ["a", "b"], ["d"], ["shape"], fails=lambda d, g, r: g == "b")
    assert main(["report", str(tmp_path), "--fill", "mean"]) == 0
    assert str(folder.report_path) in capsys.readouterr().out
    assert "other generators' mean" in text_of(folder.report_path)


def test_the_command_ranks_selects_and_highlights(tmp_path, capsys):
    write_run(tmp_path, ["a[x=1,y=2]", "b", "copier"], ["d"], ["net_utility", "global_utility"])
    view = ["--rank-by", "global_utility", "--select", "a[x=1,y=2],copier", "--highlight", "copier"]
    assert main(["report", str(tmp_path), *view]) == 0
    assert "1  ▸ copier" in capsys.readouterr().out
    table = pd.read_csv(tmp_path / "report" / "paper" / "main.csv")
    assert table["generator"][:3].tolist() == ["copier", "a[x=1,y=2]", "real-train"]
    page = (tmp_path / "report" / "index.html").read_bytes()
    for wrong, advice in {
        "--rank-by=net_utlity": "Did you mean net_utility",
        "--rank-by=shape": "No generator has a score for shape",
        "--select=copyer": "Did you mean copier",
        "--highlight=mine": "Unknown generator 'mine'",
    }.items():
        assert main(["report", str(tmp_path), wrong]) == 2
        assert advice in capsys.readouterr().err
    assert (tmp_path / "report" / "index.html").read_bytes() == page


@pytest.mark.parametrize(
    ("view", "expected"),
    [
        ({"select": ["crash"]}, "there is no ranking"),
        ({"select": ["real-train"]}, "there is no ranking"),
        ({"rank_by": "tstr_rmse"}, "ranks best on tstr rmse"),
        ({"rank_by": "fit_seconds", "select": ["b", "crash"]}, "Shown: 2 of the run's 3"),
    ],
)
def test_views_of_every_shape(tmp_path, view, expected):
    metrics = ["net_utility", "utility_gain", "leak", "tstr_rmse", "fit_seconds"]
    shape = ["a", "b", "crash"], ["generator", "mean"], metrics, 1
    folder = write_run(tmp_path, *shape, fails=lambda d, g, r: g == "crash")
    manifest = folder.read_manifest()
    standings = Standings(folder.scores(manifest), manifest, **view)
    assert expected in text_of(write_report(standings, folder)) and format_standings(standings)
    by_dataset = pd.read_csv(tmp_path / "report" / "by-dataset" / "leak.csv")
    assert list(by_dataset.columns[-3:]) == ["mean", "generator (dataset)", "mean (dataset)"]


def test_generators_that_lack_the_newer_metric_are_named(tmp_path):
    outcomes = {"shape": {"d": {"old": 0.9, "new": 0.8}}, "net_utility": {"d": {"new": 0.5}}}
    page = write_report(Standings(*scores_of(outcomes)), RunFolder(tmp_path))
    assert "Not ranked, since they have no net_utility yet: old." in text_of(page)


def test_the_published_report(tmp_path):
    assert main(["report", "--published", "--out", str(tmp_path)]) == 0
    report = tmp_path / "report"
    board = pd.read_csv(report / "leaderboard.csv")
    assert tuple(board.iloc[0][["generator", "source"]]) == ("tabforge", "published")
    assert "Of the generators' 1,035 experiments, 170 failed" in text_of(report / "index.html")
    assert len(list(report.glob("tables/*.tex"))) == 45
    for name in ("index.html", "tables/wine.md", "tables/wine.tex"):
        assert "Published values, not measured here" in (report / name).read_text("utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Name a run's folder"),
        (".", "not a run folder"),
        (". elsewhere", "Several runs need a folder"),
        ("--published", "takes --out"),
        ("--published --out .", "would overwrite"),
        ("--published --out report/index.html", "Cannot write"),
    ],
)
def test_wrong_requests(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "report").mkdir()
    (tmp_path / "report" / "index.html").write_text("someone's page")
    assert main(["report", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert (tmp_path / "report" / "index.html").read_text() == "someone's page"


def test_the_leaderboard_imports_no_plotting_and_no_model():
    code = "import sys, bench.results.report.terminal; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"matplotlib", "scipy", "bench.generators", "numba"} & set(loaded)
