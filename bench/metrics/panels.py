"""The panels of predictors behind the utility scores. Importing this loads none of them."""

from importlib.util import find_spec

from bench.errors import install_hint, unknown_name

PANELS = {
    "fast": "bench.metrics.utility.fast_panel:judge",
    "autogluon": "bench.metrics.utility.autogluon_panel:judge",
}


def panel_members(panel: str) -> tuple[str, ...]:
    if panel not in PANELS:
        raise unknown_name("utility panel", panel, PANELS)
    if panel == "fast":
        return ("xgboost", "neighbours", "linear")
    return ("xgboost", "neighbours")


def panel_identity(panel: str) -> str:
    return f"{panel}:{'+'.join(panel_members(panel))}"


def panel_unavailable(panel: str) -> str | None:
    """How to get a panel that cannot run here, or None if it can."""
    panel_members(panel)
    if panel == "autogluon" and not (find_spec("autogluon") and find_spec("autogluon.tabular")):
        return install_hint("autogluon")
    return None
