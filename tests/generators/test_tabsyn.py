import pytest
import torch
from torch.distributions import Normal

from bench.generators.tabsyn import TabSyn
from bench.generators.tabsyn.autoencoder import Beta, kl_divergence
from tests.tables import dependent_table, fitted_on


def test_the_divergence_matches_torchs_own():
    mean, log_variance = torch.tensor([0.0, 1.5, -2]), torch.tensor([0.0, -3, 1])
    expected = torch.distributions.kl_divergence(
        Normal(mean, (log_variance / 2).exp()), Normal(0, 1)
    )
    torch.testing.assert_close(kl_divergence(mean, log_variance), expected)


def test_beta_falls_at_each_plateau_down_to_its_floor():
    beta, values = Beta(1.0, 0.2, 0.5), []
    for reconstruction in (5, 4, 4.5, 3, 3, 3):
        beta.observe(reconstruction)
        values.append(beta.value)
    assert values == [1, 1, 0.5, 0.5, 0.25, 0.2]


def test_latents_have_the_denoisers_scale_and_decode_to_their_rows():
    table = dependent_table()
    generator = fitted_on(TabSyn().configure("quick", steps=1), table).generator
    numbers, codes = generator.encoder.encode(table)
    model = generator.model.requires_grad_(False)
    latents = model.latents(model.tokens((numbers, codes)))
    assert latents.view(-1, 5, 4).square().mean((0, 2)).sqrt().tolist() == pytest.approx(
        [0.5] * 5, abs=0.04
    )
    found, logits = model.decode(latents)
    assert (found - numbers).square().mean() < 0.005
    assert model.autoencoder.levels.argmax(logits).equal(codes)


def test_an_untrained_denoiser_draws_each_columns_own_distribution():
    table = dependent_table()
    options = {"steps": 1, "learning_rate": 0.0, "sampling_steps": 25}
    generator = fitted_on(TabSyn().configure("quick", **options), table).generator
    numbers, codes = generator.draw(8000, 0)
    assert numbers.std(0).tolist() == pytest.approx([1] * 3, abs=0.04)
    shares = table["group"][:450].value_counts(normalize=True, sort=False).tolist()
    assert (codes[:, 0].bincount() / 8000).tolist() == pytest.approx(shares, abs=0.02)


def test_the_token_width_is_rounded_up_to_the_heads():
    generator = TabSyn().configure("quick", **TabSyn.check_options, token_width=4, heads=3)
    assert fitted_on(generator, dependent_table(60)).generator.model.autoencoder.shape == (5, 6)


def test_the_tuner_is_not_given_the_latent_loss():
    reports = []
    generator = TabSyn().configure("quick", **TabSyn.check_options)
    fitted_on(generator, dependent_table(60), report=lambda *report: reports.append(report))
    assert [(fraction, loss is None) for fraction, loss in reports] == [(0.3, False), (1, True)]
