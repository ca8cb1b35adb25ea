import math

import pandas as pd
import pytest
import torch

from bench.errors import Unavailable
from bench.generators.tabnat import MaskedTransformer, Model, TabNat, draw_masks
from bench.toolkit.neural.diffusion import unguided
from tests.tables import fitted_on


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def untrained_model(rows):
    data = torch.randn(rows, 2), torch.randint(3, (rows, 2))
    model = Model(data, [3, 3], MaskedTransformer(3, 8, 1, 2, 2, 2), 8, 1, 10)
    return model.requires_grad_(False), data


def test_mask_counts_and_places_are_uniform():
    masks = draw_masks(20_000, 4, "cpu")
    counts = masks.sum(1).bincount() / 20_000
    assert counts.tolist() == pytest.approx([0, 0.25, 0.25, 0.25, 0.25], abs=0.015)
    assert masks.float().mean(0).tolist() == pytest.approx([2.5 / 4] * 4, abs=0.015)


def test_contexts_depend_on_the_visible_cells_and_on_no_masked_one():
    model, (numbers, codes) = untrained_model(50)
    for weight in model.transformer.parameters():
        weight.normal_(std=0.3)
    masked = torch.tensor([True, False, True]).expand(50, 3)
    expected = model.contexts(numbers, codes, masked)
    assert model.contexts(numbers + 1, (codes + torch.tensor([1, 0])) % 3, masked).equal(expected)
    assert not model.contexts(numbers, (codes + torch.tensor([0, 1])) % 3, masked).equal(expected)


def test_the_loss_is_the_mean_over_tokens():
    model, data = untrained_model(6000)
    model.heads[1].vectors.zero_()
    assert model.loss(*data) == pytest.approx((2 * math.log(3) + 1) / 3, abs=0.02)


def test_sampling_reveals_one_token_a_turn_and_never_changes_a_revealed_one():
    model, _ = untrained_model(10)
    contexts, calls = model.contexts, []

    def recording(numbers, codes, masked):
        calls.append((numbers.clone(), codes.clone(), masked))
        return contexts(numbers, codes, masked)

    model.contexts = recording
    orders = set()
    for _ in range(40):
        calls.clear()
        numbers, codes = model.draw(1, unguided)
        assert [int(masked.sum()) for _, _, masked in calls] == [3, 2, 1]
        for seen_numbers, seen_codes, masked in calls:
            assert seen_codes[~masked[:, :2]].equal(codes[~masked[:, :2]])
            assert masked[0, 2] or seen_numbers.equal(numbers)
        orders.add(str([masked.tolist() for _, _, masked in calls]))
    assert len(orders) == math.factorial(3)


def test_fewer_turns_than_tokens_still_reveal_every_level():
    data = torch.randn(900, 1), torch.ones(900, 9, dtype=torch.long)
    model = Model(data, [2] * 9, MaskedTransformer(10, 8, 1, 2, 2, 2), 8, 1, 4, most_turns=3)
    model.requires_grad_(False).log_shares[::2] = -100
    assert model.draw(50, unguided)[1].all()


def test_too_many_categorical_columns_are_declined_with_the_reason():
    table = pd.DataFrame({str(name): pd.Categorical(list("abab")) for name in range(257)})
    with pytest.raises(Unavailable, match="257, over the limit of 256"):
        fitted_on(TabNat().configure("quick"), table)
