import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from bench.errors import BenchError
from bench.generators.tardis.chamfer import Reference
from bench.generators.tardis.distillation import Teacher, drawn_evenly, sharpened
from bench.generators.tardis.judging import Judgement, row_areas
from bench.generators.tardis.search import Grid, Recipe, Search
from bench.generators.tardis.selectors import SELECTORS
from bench.generators.tardis.spaces import DataSpace
from bench.registry.lookup import choose
from bench.registry.options import PRESETS
from bench.schema import Schema
from bench.toolkit.neural.encoders import QuantileEncoder
from tests.tables import dependence, dependent_table, fitted_on

TABLE = dependent_table(240)
TRAIN = TABLE[:180]


def refined(target="label", context=None, table=TABLE, **options):
    choice = choose("tardis").with_options({"brief": True, "vae_steps": 30, **options})
    return fitted_on(choice.build("quick"), table, target, **context or {})


def backbone_alone(name):
    choice = choose(name)
    generator = choice.with_options(choice.load().check_options).build("quick")
    return fitted_on(generator, TABLE, "label")


def distance_to_training_rows(table):
    encoder, space = QuantileEncoder(TRAIN, Schema.of(TRAIN)), DataSpace(3, 2)
    reference = Reference(space.points(encoder.encode(TRAIN)), space.caps)
    return reference.distance(space.points(encoder.encode(table)))


@pytest.mark.parametrize("backbone", ["tabdiff", "tabsyn"])
def test_zero_guidance_gives_the_backbones_own_sample(backbone):
    found = refined(backbone=backbone, selector="none", gamma_max=0, interval=1).sample(200, 3)
    pd.testing.assert_frame_equal(found, backbone_alone(backbone).sample(200, 3), check_exact=True)


@pytest.mark.parametrize("backbone", ["tabdiff", "tabsyn"])
@pytest.mark.parametrize("references", ["class", "global"])
def test_guidance_lowers_the_chamfer_distance(backbone, references):
    options = {"selector": "none", "schedule": "constant", "interval": 1, "references": references}
    options["backbone_options"] = "sampling_steps=20"
    plain, guided = (
        distance_to_training_rows(
            refined(backbone=backbone, gamma_max=setting, **options).sample(300, 1)
        )
        for setting in (0, 2)
    )
    assert guided < 0.9 * plain


def test_guidance_in_the_latent_space_lowers_the_distance_there():
    fitted = refined(selector="none", guidance="vae", schedule="constant", interval=1, gamma_max=3)
    real, encode = fitted.generator._stages.real(True), fitted.generator._stages.encoder.encode
    plain, guided = (
        real.compared.distance(real.space.points(encode(generator.sample(300, 1))))
        for generator in (backbone_alone("tabdiff"), fitted)
    )
    assert guided < 0.9 * plain


def test_selection_refines_a_backbone_that_cannot_be_guided():
    notes = {}
    fitted = refined(
        backbone="independent", selector="manifold", oversampling=20, context={"notes": notes}
    )
    pool = backbone_alone("independent").sample(3600, 0)
    kept = fitted.sample(180, 0)
    assert dependence(kept)["number-number"] > 0.4 > dependence(pool)["number-number"]
    assert len(kept.merge(pool.drop_duplicates())) == 180
    assert (notes["guided"], notes["pool_rows"]) == (False, 3600)


@pytest.mark.parametrize("target", ["label", "y"])
def test_the_grid_returns_its_best_table_on_validation_rows(target):
    notes, options = {}, {"backbone": "independent", "target": target, "margin": 0, "max_lean": 1}
    grid = refined(selector="grid", distillation="grid", context={"notes": notes}, **options)
    losses = {
        (name, setting == "on"): refined(
            selector=name, distillation=setting, **options
        ).validation_loss()
        for name in SELECTORS
        for setting in ("off", "on")
    }
    assert grid.validation_loss() == min(losses.values()) < losses["chamfer", False] - 0.1
    table = grid.sample(180, 0)
    distillation = "on" if notes["distilled"] else "off"
    chosen = refined(selector=notes["selector"], distillation=distillation, **options)
    pd.testing.assert_frame_equal(table, chosen.sample(180, 0))


def test_at_standard_one_fit_of_the_backbone_serves_a_search_over_every_stage(monkeypatch):
    backbone, fits, notes = choose("tabdiff").load(), [], {}
    learn = backbone.learn
    monkeypatch.setattr(backbone, "learn", lambda *given: fits.append(1) or learn(*given))
    choice = choose("tardis").with_options({"brief": True, "vae_steps": 4})
    fitted = fitted_on(choice.build("standard"), TABLE, "label", notes=notes)
    assert (len(fits), notes["settings_tried"]) == (1, 14)
    # So brief a backbone knows nothing of the label, and the teacher does.
    assert notes["distilled"] and dependence(fitted.sample(180, 0))["number-target"] > 0.8
    searches = {preset: choice.load().searches(choice.resolved(preset)) for preset in PRESETS}
    assert searches == {"quick": False, "standard": True, "paper": True}

    final, audited = {}, {**notes, "selector": "iboss"}
    fitted_on(choice.build("standard"), TABLE, "label", notes=final, audited=audited)
    assert final["selector"] == "iboss" and "settings_tried" not in final


def test_distillation_that_helps_only_few_rows_is_dropped_at_full_size(monkeypatch):
    def judged(self, recipe, rows):
        loss = 1.0 if recipe.distilled == (rows <= 50) else 2.0
        return Judgement(loss, np.full(10, loss), 0.5)

    monkeypatch.setattr(choose("tardis").load(), "_judged", judged)
    few, full = {}, {}
    options = {"backbone": "independent", "distillation": "grid", "trial_rows": 50}
    refined(trial_factor=0.25, context={"notes": few}, **options)
    refined(context={"notes": full}, **options)
    assert (few["distilled"], full["distilled"]) == (True, False)


def test_many_rows_get_softer_labels_than_few():
    options = {"backbone": "copula", "distillation": "on", "selector": "none"}
    fitted = refined(**options)
    for rows, temperature in ((500, 0.4), (20_000, 0.85)):
        assert fitted.sample(rows, 0).equals(
            refined(temperature=temperature, **options).sample(rows, 0)
        )
    assert not fitted.sample(20_000, 0).equals(
        refined(temperature=0.4, **options).sample(20_000, 0)
    )


def test_without_guidance_or_a_selector_standard_gives_the_backbones_rows():
    options = {"brief": True, "guidance": "none", "selector": "none"}
    choice, backbone = choose("tardis").with_options(options), choose("tabdiff")
    backbone = backbone.with_options(backbone.load().check_options)
    ours, plain = (fitted_on(each.build("standard"), TABLE, "label") for each in (choice, backbone))
    pd.testing.assert_frame_equal(ours.sample(50, 0), plain.sample(50, 0), check_exact=True)
    assert not choice.load().searches(choice.resolved("standard"))


@pytest.mark.parametrize(
    ("gain", "lean", "chosen"), [(0.3, 0.51, "data"), (0.1, 0.51, "none"), (0.3, 0.6, "none")]
)
def test_a_setting_wins_only_by_more_than_the_noise_and_without_leaning(gain, lean, chosen):
    noise = np.tile([-1.0, 1.0], 50)  # A standard error of 0.1.
    judged = {
        "none": Judgement(1.0, np.ones(100), 0.5),
        "data": Judgement(1 - gain, 1 - gain + noise, lean),
    }
    search = Search(lambda recipe: judged[recipe.guidance], 2.0, 0.02, lambda: False)
    recipe, _ = search.best(Grid([("none", 1.0), ("data", 1.0)], ["chamfer"], [False]))
    assert recipe == Recipe(chosen, 1.0, "chamfer", False)


@pytest.mark.parametrize("classes", [2, 4])
def test_the_rows_areas_give_the_auroc_and_its_bootstrap_error(classes):
    rng = np.random.default_rng(0)
    truth = rng.choice(classes, 300, p=np.arange(1, classes + 1) / sum(range(classes + 1)))
    chances = np.exp(np.eye(classes)[truth] + rng.normal(size=(300, classes)))
    chances /= chances.sum(axis=1, keepdims=True)
    areas = row_areas(truth, chances)
    expected = roc_auc_score(np.eye(classes)[truth], chances, average="weighted")
    resampled = [row_areas(truth[at], chances[at]).mean() for at in rng.choice(300, (300, 300))]
    assert areas.mean() == pytest.approx(expected)
    assert areas.std() / 300**0.5 == pytest.approx(np.std(resampled), rel=0.15)


def test_even_draws_follow_each_rows_chances_and_every_runs_counts():
    rng = np.random.default_rng(0)
    chances, order = rng.dirichlet([1, 2, 3], 200), rng.permutation(200)
    drawn = np.eye(3)[[drawn_evenly(chances, order, rng) for _ in range(1000)]]
    assert drawn.mean(axis=0) == pytest.approx(chances, abs=0.07)
    assert np.abs((drawn - chances)[:, order, 0].cumsum(axis=1)).max() < 1


def test_sharpening_keeps_each_classes_share():
    chances = np.random.default_rng(0).dirichlet([1, 2, 9], 500)
    sharp = sharpened(chances, 0.4)
    assert sharp.mean(axis=0) == pytest.approx(chances.mean(axis=0), abs=1e-3)
    assert (sharp.std(axis=0) > 1.5 * chances.std(axis=0)).all()
    assert sharpened(chances, 1.0) == pytest.approx(chances)


def test_without_a_target_the_loss_still_prefers_rows_like_the_real_ones():
    losses = [refined(None, backbone=name).validation_loss() for name in ("smote", "independent")]
    assert losses[0] < losses[1]


def test_trials_share_one_training_of_the_backbone(tmp_path):
    first, second, reported = {}, {}, []
    context = {"cache": tmp_path, "report": lambda fraction, loss: reported.append(loss)}
    trained = refined(context={**context, "notes": first})
    refined(gamma_max=2, guidance="vae", context={**context, "notes": second})
    assert len(list(tmp_path.iterdir())) == 1
    assert "reused_weights" not in first
    assert second["stage_seconds"]["backbone"] > second["reused_seconds"] > 0
    assert set(reported) == {None}
    assert trained.sample(50, 0).equals(refined(context=context).sample(50, 0))


def test_distilled_classes_follow_the_teachers_probabilities():
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=4000).astype(float)
    labels = np.where(x, rng.choice([*"abc"], 4000, p=[0.6, 0.3, 0.1]), "c")
    train = pd.DataFrame({"x": 1e12 + x, "label": pd.Categorical(labels)})
    found = Teacher(train, Schema.of(train, "label"), 0).relabelled(train, 1.0, rng)
    shares = pd.crosstab(found["x"], found["label"], normalize="index")
    assert shares.to_numpy() == pytest.approx(np.array([[0, 0, 1], [0.6, 0.3, 0.1]]), abs=0.05)
    assert found["x"].equals(train["x"])


def test_distilled_counts_keep_the_mean_of_a_rare_event():
    rng = np.random.default_rng(0)
    x = rng.integers(2, size=4000).astype(float)
    train = pd.DataFrame({"x": x, "count": rng.poisson(0.1 + 0.2 * x).astype(float)})
    found = Teacher(train, Schema.of(train, "count"), 0).relabelled(train, 1.0, rng)
    assert set(found["count"]) == {0, 1}
    assert found.groupby("x")["count"].mean().tolist() == pytest.approx([0.1, 0.3], abs=0.04)


def test_distillation_without_a_target_is_refused():
    with pytest.raises(BenchError, match="--target"):
        refined(None, distillation="on")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("tardis[backbone=tabdif]", "tabdiff"),
        ("tardis[backbone_options=steps=5;widht=8]", "width"),
        ("tardis[backbone_options=row_factor=2]", "oversampling"),
    ],
)
def test_a_wrong_backbone_is_refused_before_any_fit(spec, message):
    with pytest.raises(BenchError, match=message):
        choose(spec).prepare("standard")
