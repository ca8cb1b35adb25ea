import numpy as np
import pytest
from numba.core.event import install_recorder

from tests.tables import dependence, dependent_table, fitted_on

pytest.importorskip("nrgboost")
from bench.generators.nrgboost import MAX_STATES, LevelStates, NrgBoost, NumberStates

pytestmark = pytest.mark.filterwarnings("ignore:First-class function type")


def test_learns_dependence_with_a_loss_near_the_mutual_information():
    fitted = fitted_on(NrgBoost().configure("quick"), dependent_table())
    assert min(dependence(fitted.sample(500, 0)).values()) > 0.8
    # Each column shares between 0.69 (label) and about 1.4 nats (x) with the others.
    assert -1.2 < fitted.validation_loss() < -0.6


def test_the_deadline_leaves_a_model_that_samples():
    notes, table = {}, dependent_table()[["x", "y"]]
    fitted = fitted_on(NrgBoost().configure("quick"), table, deadline=0, notes=notes)
    assert notes == {"stopped_at_deadline": True, "trees": 1}
    assert len(fitted.sample(1, 0)) == 1


def test_levels_beyond_a_byte_come_back_in_their_shares():
    rng = np.random.default_rng(0)
    codes = np.repeat(np.arange(400), np.arange(1, 401))
    coder = LevelStates(codes)
    states = coder.encode(codes)
    decoded = coder.decode(states, rng)
    assert states.max() == MAX_STATES - 1
    assert (decoded == codes)[codes >= 400 - 254].all()
    assert np.abs(np.bincount(decoded) - np.bincount(codes)).sum() < 0.03 * len(codes)


def test_tiny_numbers_and_spikes_survive_binning():
    rng = np.random.default_rng(0)
    values = np.r_[np.zeros(300), rng.random(700) * 1e-12]
    coder = NumberStates(values, 16)
    decoded = coder.decode(coder.encode(values), rng)
    assert ((decoded == 0) == (values == 0)).all()
    # The smooth curve carries some rows over a bin's edge.
    moves = np.abs(coder.encode(decoded) - coder.encode(values))
    assert moves.max() <= 1 and moves.mean() < 0.1


def test_a_second_fit_compiles_nothing_and_gives_the_same_rows():
    def sample():
        generator = NrgBoost().configure("quick", **NrgBoost.check_options)
        return fitted_on(generator, dependent_table(200)).sample(50, 0)

    first = sample()
    with install_recorder("numba:compile") as compiled:
        assert sample().equals(first)
    assert not compiled.buffer
