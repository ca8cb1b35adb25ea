import pytest
import torch

from bench.generators.ctgan import Ctgan
from bench.generators.goggle import Goggle
from bench.generators.nflow import NFlow
from bench.generators.tabularargn import TabularArgn
from bench.generators.tvae import Tvae
from bench.registry.options import Range
from bench.toolkit.neural.base import gap_penalised_loss
from tests.tables import dependent_table, fitted_on

GENERATORS = [Tvae, Ctgan, Goggle, NFlow, TabularArgn]


def test_the_penalty_adds_the_generalisation_gap():
    validate = gap_penalised_loss(torch.mean, [torch.full((9,), 3.0)], [torch.full((4,), 5.0)], 1.5)
    assert validate().item() == pytest.approx(5 + 1.5 * (5 - 3))


def test_epochs_override_the_steps_that_the_table_would_get():
    def steps(rows, **options):
        return Tvae().configure(**options).count_steps(rows, at_300_rows=500, most=2000)

    assert [steps(rows) for rows in (300, 1200, 10**6)] == [500, 1000, 2000]
    assert steps(300, step_factor=1.5) == 750
    assert steps(1001, epochs=7, batch_size=100, step_factor=2) == 77


@pytest.mark.parametrize("generator", GENERATORS)
@pytest.mark.parametrize("end", [0, -1])
@pytest.mark.parametrize("preset", ["standard", "paper"])
def test_both_ends_of_the_search_space_fit(generator, end, preset):
    options = generator.options().items()
    spaces = {name: option.space(preset) for name, option in options if option.space(preset)}
    chosen = {
        name: ((space.low, space.high) if isinstance(space, Range) else space)[end]
        for name, space in spaces.items()
    }
    fitted = fitted_on(generator().configure(preset, **chosen | {"epochs": 1}), dependent_table(60))
    assert fitted.sample(5, 0).notna().all(axis=None)


@pytest.mark.parametrize("generator", GENERATORS)
def test_the_validation_loss_prefers_a_trained_network(generator):
    idle, trained = (
        fitted_on(generator().configure(epochs=epochs), dependent_table()).validation_loss()
        for epochs in (1, 30)
    )
    assert trained < idle


def test_the_learning_rate_is_constant_at_paper_alone():
    presets = ("quick", "standard", "paper")
    assert [Ctgan().configure(preset).falling_to(0.1) for preset in presets] == [0.1, 0.1, 1]
