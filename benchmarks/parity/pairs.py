"""What is compared with what, and with which settings."""

from dataclasses import dataclass, field

from sides import Side


@dataclass(frozen=True)
class Pair:
    ours: Side
    theirs: Side
    repeats: int = 2
    experiments: dict[str, tuple[Side | None, Side | None]] = field(default_factory=dict)
    """What should close a gap: a change to our side or to theirs."""


def synthcity(plugin: str, **settings: object) -> Side:
    return Side("peers:SynthcityPlugin", plugin=plugin, **settings)


def on_our_scores(plugin: str, **settings: object) -> dict[str, tuple[None, Side]]:
    side = Side("peers:SynthcityOnScores", plugin=plugin, **settings)
    return {"Upstream's network on our scores": (None, side)}


_TVAE, _CTGAN = Side("tvae", "paper"), Side("ctgan", "paper")

# Where epochs differ, the updates are equal: synthcity and mostlyai set a fifth of the rows aside,
# and a step of our goggle is two of theirs.
PAIRS = {
    "smote": Pair(Side("smote"), Side("peers:Smote"), 5),
    "tabsds": Pair(Side("tabsds"), Side("peers:TabSds"), 5),
    "cart": Pair(Side("cart"), Side("peers:Synthpop"), 5),
    "arf": Pair(Side("arf"), Side("peers:Arf"), 3),
    "copula": Pair(
        Side("copula"),
        Side("sdv/copula"),
        5,
        {"SciPy's search for the beta": (Side("copula", off=["own_beta_fit"]), None)},
    ),
    "tvae": Pair(
        _TVAE,
        Side("sdv/tvae"),
        experiments={
            "Argmax, their mixture, last weights": (
                _TVAE.changed("drawn_levels", "own_modes", "schedule"),
                None,
            )
        },
    ),
    "ctgan": Pair(
        _CTGAN,
        Side("sdv/ctgan"),
        experiments={
            "Their start, conditions, mixture and last weights": (
                _CTGAN.changed("own_modes", "schedule", "ctgan_start", "true_frequencies"),
                None,
            )
        },
    ),
    "tabularargn": Pair(
        Side("tabularargn", "paper", batch_size=32, learning_rate=1e-3, epochs=15),
        Side("mostlyai/tabularargn", batch_size=32),
    ),
    "nflow": Pair(
        Side("nflow", "paper", epochs=167),
        synthcity("nflow", n_iter=250),
        experiments=on_our_scores("nflow", n_iter=250, n_iter_print=1000),
    ),
    "goggle": Pair(
        Side("goggle", "paper", epochs=20),
        synthcity("goggle", n_iter=50),
        experiments=on_our_scores("goggle", n_iter=50),
    ),
}

DEFAULTS = {
    name: synthcity(name.removeprefix("tab"))
    for name in ("arf", "tvae", "ctgan", "nflow", "tabddpm")
}

_NINE = [
    *("fitness", "fiat500", "fish", "transfusion", "credit"),
    *("diabetes", "maternal", "vehicle", "healthcare"),
]
PUBLISHED = {
    "smote": (
        _NINE,
        2,
        {"unrounded": Side("smote"), "21 neighbours": Side("smote", neighbours=21)},
    ),
    "arf": (_NINE, 2, {"unrounded": Side("arf")}),
    "tabsds": (
        _NINE,
        2,
        {"unrounded": Side("tabsds")} | {f"{n} bins": Side("tabsds", bins=n) for n in (5, 1)},
    ),
    **{
        name: (_NINE[:2], 1, {f"synthcity, {epochs} epochs": synthcity(name, n_iter=epochs)})
        for name, epochs in {"goggle": 50, "ctgan": 100, "tvae": 100}.items()
    },
}
"""The tables, the repeats, and the sides to run as TabStruct would."""
