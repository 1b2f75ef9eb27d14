"""Each loss against a closed form, or against PyTorch's and SciPy's own distributions."""

import math

import numpy as np
import pytest
from scipy import special, stats

from pipeline import ViewPairs
from pipeline.encoders.vae import AdaGvae, BetaTcvae, BetaVae, DipVae, FactorVae, Vae
from pipeline.training import losses
from pipeline.training.layout import Layout
from pipeline.training.losses import Posterior

pytestmark = pytest.mark.slow
torch = pytest.importorskip("torch")


def posterior(mean, logvar, training_rows=20_000, critic=None, seed=0):
    logvar = np.broadcast_to(logvar, mean.shape)
    sample = mean + np.exp(logvar / 2) * np.random.default_rng(seed).standard_normal(mean.shape)
    return Posterior(*map(torch.tensor, (mean, logvar, sample)), training_rows, 1, critic)


def arbitrary(rows=7, **options):
    return posterior(*np.random.default_rng(1).normal(size=(2, rows, 3)), **options)


def gaussian(rho, rows, **options):
    """Posteriors of variance 0.25 whose mixture is a standard normal pair of correlation rho."""
    covariance = [[0.75, rho], [rho, 0.75]]
    means = np.random.default_rng(2).multivariate_normal([0, 0], covariance, rows)
    return posterior(means, math.log(0.25), **options)


def test_the_kl_is_the_closed_form_and_beta_weights_it():
    q, normal = arbitrary(), torch.distributions.Normal
    kl = torch.distributions.kl_divergence(normal(q.mean, (q.logvar / 2).exp()), normal(0.0, 1.0))
    assert Vae().regulariser(q).item() == pytest.approx(kl.sum(1).mean().item())
    assert BetaVae(beta=4).regulariser(q).item() == pytest.approx(4 * kl.sum(1).mean().item())


def test_the_reconstruction_error_is_the_negative_log_likelihood():
    decoded, rows = np.random.default_rng(0).random((2, 5, 8))
    rows = rows.round()
    normal = stats.norm.logpdf(rows, rows, 0.3) - stats.norm.logpdf(rows, decoded, 0.3)
    bernoulli = -stats.bernoulli.logpmf(rows, special.expit(decoded))
    for encoder, expected in [(Vae(noise=0.3), normal), (Vae(likelihood="bernoulli"), bernoulli)]:
        error = encoder.reconstruction_error(torch.tensor(decoded), torch.tensor(rows), Layout.of((8,), None))
        assert error.item() == pytest.approx(expected.sum(axis=1).mean())


@pytest.mark.parametrize("rho", [0.0, 0.4, 0.7])
def test_the_total_correlation_is_that_of_a_known_gaussian(rho):
    estimate = losses.total_correlation(gaussian(rho, 2000)).item()
    assert estimate == pytest.approx(-math.log(1 - rho**2) / 2, abs=0.03)


def test_the_total_correlation_is_exact_when_the_batch_is_the_whole_set():
    q = arbitrary(training_rows=7)
    mean, spread = q.mean.numpy(), np.exp(q.logvar.numpy() / 2)
    densities = [stats.norm.pdf(z, mean, spread) for z in q.sample.numpy()]
    expected = np.mean([np.log(p.prod(axis=1).mean() / p.mean(axis=0).prod()) for p in densities])
    assert losses.total_correlation(q).item() == pytest.approx(expected)
    assert BetaTcvae(beta=6).regulariser(q).item() == pytest.approx(q.kl.item() + 5 * expected)


def test_the_critic_learns_the_total_correlation_of_a_known_gaussian():
    torch.manual_seed(0)
    encoder = FactorVae(latents=2, gamma=5, critic_hidden=(32, 32))
    critic, whole = encoder.critic().double(), gaussian(0.7, 60_000)
    optimiser = torch.optim.Adam(critic.parameters(), 5e-3)
    for rows in torch.arange(60_000).chunk(200):
        optimiser.zero_grad()
        q = Posterior(whole.mean[rows], whole.logvar[rows], whole.sample[rows], 60_000, 1, critic)
        encoder.regulariser(q).backward()
        optimiser.step()
    q = gaussian(0.7, 20_000, critic=critic, seed=1)
    estimate = (encoder.regulariser(q) - q.kl).item() / 5
    assert estimate == pytest.approx(-math.log(1 - 0.7**2) / 2, abs=0.06)


def test_the_critic_and_the_encoder_never_get_each_others_gradient():
    critic = FactorVae(latents=3).critic().double()
    sample = arbitrary().sample.requires_grad_()
    losses.critic_total_correlation(sample, critic).backward()
    assert sample.grad.abs().sum() > 0
    assert all(weight.grad is None for weight in critic.parameters())
    sample.grad = None
    losses.critic_loss(sample, critic).backward()
    assert sample.grad is None


@pytest.mark.parametrize("variant", ["i", "ii"])
def test_dips_penalty_is_the_distance_of_the_covariance_from_the_identity(variant):
    q = arbitrary(50)
    covariance = np.cov(q.mean.numpy().T, bias=True)
    if variant == "ii":
        covariance += np.diag(np.exp(q.logvar.numpy()).mean(axis=0))
    weights = np.where(np.eye(3), 7, 2)
    penalty = DipVae(variant=variant, lambda_od=2, lambda_d=7).regulariser(q) - q.kl
    assert penalty.item() == pytest.approx((weights * (covariance - np.eye(3)) ** 2).sum())


@pytest.mark.parametrize("norm", [1, 2])
def test_info_nce_is_the_surprise_of_picking_the_own_view(norm):
    first, second = np.random.default_rng(0).normal(size=(2, 6, 3))
    odds = [[math.exp(-(np.linalg.norm(a - b, norm) ** norm)) for b in second] for a in first]
    expected = np.mean([-math.log(row[own] / sum(row)) for own, row in enumerate(odds)])
    assert losses.info_nce(torch.tensor(first), torch.tensor(second), norm).item() == pytest.approx(expected)


def test_the_unstratified_total_correlation_weights_the_batchs_posteriors_alike():
    q = arbitrary()
    densities = stats.norm.pdf(q.sample.numpy()[:, None], q.mean.numpy(), np.exp(q.logvar.numpy() / 2))
    expected = np.log(densities.prod(2).mean(1)) - np.log(densities.mean(1)).sum(1)
    assert losses.total_correlation(q, stratified=False).item() == pytest.approx(expected.mean())


def test_the_loss_of_ada_gvae_is_the_papers_computed_pair_by_pair():
    generator = np.random.default_rng(0)
    views = generator.integers(2, size=(2, 9, 5)).astype(float)
    encoder = AdaGvae(beta=3, latents=4, batch_size=9, likelihood="bernoulli")
    parts, objective = encoder.prepare(ViewPairs((5,), lambda count, rng: tuple(views)), generator)
    torch.nn.init.normal_(parts["encoder"][-1].weight)  # so that the two posteriors differ clearly
    torch.manual_seed(1)
    loss = objective(1)["loss"].item()
    torch.manual_seed(1)
    noise, normal = torch.randn(18, 4).reshape(2, 9, 4), torch.distributions.Normal

    terms, shared_counts = [], set()
    for pair in range(9):
        images = torch.tensor(views[:, pair], dtype=torch.float32)
        outputs = parts["encoder"](images).detach()
        means, variances = outputs[:, :4].clone(), outputs[:, 4:].exp()
        kl = torch.distributions.kl_divergence(
            *(normal(means[view], variances[view].sqrt()) for view in (0, 1))
        )
        shared = [latent for latent in range(4) if kl[latent] < (kl.min() + kl.max()) / 2]
        shared_counts.add(len(shared))
        for latent in shared:
            means[:, latent], variances[:, latent] = means[:, latent].mean(), variances[:, latent].mean()
        logits = parts["decoder"](means + variances.sqrt() * noise[:, pair])
        error = -torch.distributions.Bernoulli(logits=logits).log_prob(images).sum(1)
        to_prior = torch.distributions.kl_divergence(normal(means, variances.sqrt()), normal(0.0, 1.0)).sum(1)
        terms += (error + 3 * to_prior).tolist()
    assert len(shared_counts) > 1
    assert loss == pytest.approx(np.mean(terms), rel=1e-5)
