"""What is compared with what, and with which settings."""

from collections.abc import Sequence
from dataclasses import dataclass

from sides import Side


@dataclass(frozen=True)
class Pair:
    ours: Side
    theirs: Side
    off: Sequence[str] = ()
    """The departures of ours whose switching off should close the gap."""
    theirs_changed: Side | None = None
    """Upstream with a departure of ours switched on, to the same end."""
    repeats: int = 2
    longer: dict[str, int] | None = None
    """The settings that give upstream four times the updates, which it gets on one split."""
    large_tables: Sequence[str] = ()
    """Further tables to time, where the small ones take milliseconds."""


def synthcity(plugin: str, **settings: object) -> Side:
    return Side("peers:SynthcityPlugin", plugin=plugin, **settings)


def on_our_scores(plugin: str, **settings: object) -> Side:
    return Side("peers:SynthcityOnScores", plugin=plugin, **settings)


def small(name: str, **options: object) -> Side:
    sizes = {"steps": 600, "batch_size": 256, "width": 128, "depth": 3, "learning_rate": 3e-3}
    return Side(name, "paper", **sizes, **options)


def port(plugin: str, **settings: object) -> Side:
    return Side(
        "peers:Port", plugin=plugin, steps=600, batch_size=256, width=128, lr=3e-3, **settings
    )


# Where epochs differ, the updates are equal: synthcity and mostlyai set a fifth of the rows aside,
# and a step of our goggle is two of theirs. Sampling takes equally many evaluations.
PAIRS = {
    "smote": Pair(
        Side("smote"), Side("peers:Smote"), repeats=5, large_tables=["shipping", "hr", "houses"]
    ),
    "tabsds": Pair(Side("tabsds"), Side("peers:TabSds"), repeats=5),
    "cart": Pair(Side("cart"), Side("peers:Synthpop"), repeats=5),
    "arf": Pair(Side("arf"), Side("peers:Arf"), repeats=3),
    "copula": Pair(Side("copula"), Side("sdv/copula"), ["own_beta_fit"], repeats=5),
    "tvae": Pair(
        Side("tvae", "paper"), Side("sdv/tvae"), ["drawn_levels", "own_modes", "schedule"]
    ),
    "ctgan": Pair(
        Side("ctgan", "paper"),
        Side("sdv/ctgan"),
        ["own_modes", "schedule", "ctgan_start", "true_frequencies"],
    ),
    "tabularargn": Pair(
        Side("tabularargn", "paper", batch_size=32, learning_rate=1e-3, epochs=15),
        Side("mostlyai/tabularargn", batch_size=32),
    ),
    "nflow": Pair(
        Side("nflow", "paper", epochs=167),
        synthcity("nflow", n_iter=250),
        theirs_changed=on_our_scores("nflow", n_iter=250, n_iter_print=1000),
    ),
    "goggle": Pair(
        Side("goggle", "paper", epochs=20),
        synthcity("goggle", n_iter=50),
        ["goggle_layers"],
        on_our_scores("goggle", n_iter=50),
    ),
    "tabddpm": Pair(
        small("tabddpm"),
        synthcity(
            "ddpm",
            n_iter=300,
            batch_size=256,
            lr=3e-3,
            num_timesteps=100,
            model_params={"n_layers_hidden": 3, "n_units_hidden": 128, "dropout": 0.0},
        ),
        ["corrected_noise", "own_quantile_map"],
        longer={"n_iter": 1200},
    ),
    "cdtd": Pair(
        small("cdtd", sampling_steps=100, low_noise_weight=3.0),
        port("cdtd", mlp_n_layers=3, num_steps_warmup=18, sampling_steps=100),
        ["bayes_terms", "own_quantile_map"],
        longer={"steps": 2400},
    ),
    "tabdiff": Pair(
        small("tabdiff", layers=1, factor=4, sampling_steps=50),
        port("tabdiff", num_layers=1, mlp_factor=4, sampling_steps=25),
        ["falling_rate", "own_quantile_map"],
        longer={"steps": 2400},
    ),
    "tabsyn": Pair(
        small(
            "tabsyn", layers=1, factor=4, sampling_steps=50, vae_steps=600, vae_learning_rate=3e-3
        ),
        port("tabsyn", vae_lr=3e-3, vae_num_layers=1, vae_factor=4, sampling_steps=25),
        ["falling_rate", "own_quantile_map"],
        longer={"steps": 2400},
    ),
    "tabbyflow": Pair(
        small("tabbyflow", layers=1, factor=4, sampling_steps=25),
        port("tabbyflow", num_layers=1, mlp_factor=4, warmup_epochs=9, sampling_steps=50),
        ["falling_rate", "own_quantile_map"],
    ),
    "tabcascade": Pair(
        small("tabcascade", sampling_steps=100, flow_steps=100),
        port(
            "tabcascade",
            highres_lr=3e-3,
            lowres_mlp_n_layers=3,
            highres_mlp_n_layers=3,
            num_steps_warmup=18,
            sampling_steps=100,
        ),
        ["bayes_terms"],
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
