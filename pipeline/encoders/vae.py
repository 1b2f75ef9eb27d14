"""The VAE family. Each method is what it adds to the loss."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from pipeline.core import Reads
from pipeline.core.options import Count, NonNegative
from pipeline.training.autoencoder import Vae
from pipeline.training.losses import (
    Posterior,
    averaged_where_shared,
    covariance_penalty,
    critic_loss,
    critic_total_correlation,
    total_correlation,
)
from pipeline.training.targets import Target, build_target, check_target
from pipeline.training.torch_encoder import AtLeastTwo

if TYPE_CHECKING:
    from torch import Tensor, nn
    from torch.optim import Optimizer

__all__ = ["AdaGvae", "BetaTcvae", "BetaVae", "DipVae", "FactorVae", "Vae"]


@dataclass(frozen=True, kw_only=True)
class BetaVae(Vae):
    """β-VAE (Higgins et al. 2017), which weights the KL by β."""

    beta: NonNegative = 6.0

    def regulariser(self, q: Posterior) -> "Tensor":
        return self.beta * q.kl


@dataclass(frozen=True, kw_only=True)
class BetaTcvae(Vae):
    """β-TCVAE (Chen et al. 2018), which weights by β only the part of the KL that is total correlation."""

    beta: NonNegative = 12.0
    stratified: bool = True  # false gives all the batch's posteriors one weight, as disentanglement_lib does

    def regulariser(self, q: Posterior) -> "Tensor":
        return q.kl + (self.beta - 1) * q.record("total_correlation", total_correlation(q, self.stratified))


@dataclass(frozen=True, kw_only=True)
class FactorVae(Vae):
    """FactorVAE (Kim & Mnih 2018), which penalises the total correlation that a critic estimates."""

    gamma: NonNegative = 30.0
    critic_hidden: tuple[Count, ...] = (64, 64, 64)
    critic_logits: Literal[1, 2] = 1  # with two, the log-odds is their difference
    critic_optimiser: Target | None = None  # None shares the VAE's

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.critic_optimiser is not None:
            check_target("critic_optimiser", self.critic_optimiser, [])

    def critic(self) -> "nn.Module":
        from pipeline.training.networks import Critic, with_glorot_weights

        critic = Critic(self.latents, self.critic_hidden, self.critic_logits)
        return with_glorot_weights(critic) if self.network == "conv" else critic

    def optimisers(self, network: "nn.Module") -> list["Optimizer"]:
        if self.critic_optimiser is None:
            return super().optimisers(network)
        encoder, decoder, critic = (
            network.get_submodule(name).parameters() for name in ("encoder", "decoder", "critic")
        )
        of_critic = build_target("critic_optimiser", self.critic_optimiser, critic)
        return [self.make_optimiser([*encoder, *decoder]), of_critic]

    def regulariser(self, q: Posterior) -> "Tensor":
        assert q.critic is not None
        estimate = q.record("total_correlation", critic_total_correlation(q.sample, q.critic))
        mistakes = q.record("critic", critic_loss(q.sample, q.critic))
        # The last term is 0, so the loss is the paper's, but its gradient trains the critic in the same step.
        return q.kl + self.gamma * estimate + (mistakes - mistakes.detach())


@dataclass(frozen=True, kw_only=True)
class DipVae(Vae):
    """DIP-VAE (Kumar et al. 2018), which pulls the covariance of the latents toward the identity."""

    variant: Literal["i", "ii"] = "ii"  # i takes the covariance of the posterior means, and ii that of q(z)
    lambda_od: NonNegative = 100.0
    lambda_d: NonNegative = 100.0

    def regulariser(self, q: Posterior) -> "Tensor":
        penalty = covariance_penalty(q, self.lambda_od, self.lambda_d, of_means=self.variant == "i")
        return q.kl + q.record("covariance", penalty)


@dataclass(frozen=True, kw_only=True)
class AdaGvae(Vae):
    """Ada-GVAE (Locatello et al. 2020): β-VAE on pairs of views, averaged in the latents that they share."""

    beta: NonNegative = 4.0
    batch_size: AtLeastTwo = 16  # pairs

    reads = Reads.PAIRS

    def posteriors(self, mean: "Tensor", logvar: "Tensor") -> tuple["Tensor", "Tensor"]:
        return averaged_where_shared(mean, logvar)

    def regulariser(self, q: Posterior) -> "Tensor":
        return self.beta * q.kl
