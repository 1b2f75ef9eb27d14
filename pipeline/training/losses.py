"""The terms of the trained encoders' losses. Each takes (rows, latents) tensors and returns a scalar."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor, nn


@dataclass(frozen=True, eq=False)
class Posterior:
    """q(z | x) for one batch of a VAE's training, as its `regulariser` gets it."""

    mean: "Tensor"  # (rows, latents)
    logvar: "Tensor"
    sample: "Tensor"  # one draw for each row, which gradients pass through
    training_rows: int  # the size of the set that the batch is from; with fresh rows, of all the batches
    step: int  # counted from 1
    critic: "nn.Module | None" = None  # what the method's `critic()` returned
    terms: dict[str, "Tensor"] = field(default_factory=dict)

    @cached_property
    def kl(self) -> "Tensor":
        """KL(q(z | x) || N(0, I)), averaged over the batch."""
        return (self.mean**2 + self.logvar.exp() - 1 - self.logvar).sum() / (2 * len(self.mean))

    def record(self, name: str, value: "Tensor") -> "Tensor":
        """Add a scalar to the training curves, and return it."""
        self.terms[name] = value
        return value


def total_correlation(q: Posterior, stratified: bool = True) -> "Tensor":
    """Return KL(q(z) || Π q(z_j)), by one of the minibatch estimates of Chen et al. (2018).

    If `stratified`, the posterior that a sample came from has weight 1 / N in the mixture q(z), and the
    batch's other posteriors stand for the remaining N - 1. Otherwise they all have the same weight.
    """
    rows, total = len(q.mean), q.training_rows if stratified else len(q.mean)
    log_weights = q.mean.new_full((rows, rows), math.log((total - 1) / (total * (rows - 1))))
    log_weights.fill_diagonal_(-math.log(total))
    # log q(z_j | x), less a constant that cancels. As (latent, sample, posterior), sums run along memory.
    sample, mean, logvar = (part.T.contiguous() for part in (q.sample, q.mean, q.logvar))
    log_density = (sample[:, :, None] - mean[:, None]) ** 2 * (-logvar.neg().exp() / 2)[:, None]
    log_density = log_density - logvar[:, None] / 2
    joint = (log_density.sum(0) + log_weights).logsumexp(-1)
    marginals = (log_density + log_weights).logsumexp(-1).sum(0)
    return (joint - marginals).mean()


def critic_total_correlation(sample: "Tensor", critic: "nn.Module") -> "Tensor":
    """Return the total correlation as the critic's mean log-odds. Its gradient reaches only `sample`."""
    from torch.func import functional_call

    frozen = {name: weight.detach() for name, weight in critic.named_parameters()}
    return functional_call(critic, frozen, (sample,)).mean()


def critic_loss(sample: "Tensor", critic: "nn.Module") -> "Tensor":
    """Return the cross-entropy of telling q(z) from its shuffled latents. It trains only the critic."""
    import torch
    from torch.nn.functional import softplus

    joint = sample.detach()
    shuffled = joint.gather(0, torch.rand_like(joint).argsort(0))
    of_joint, of_shuffled = critic(torch.cat([joint, shuffled])).chunk(2)
    return (softplus(-of_joint) + softplus(of_shuffled)).mean() / 2


def covariance_penalty(q: Posterior, off_diagonal: float, diagonal: float, *, of_means: bool) -> "Tensor":
    """Return the distance from the identity of the covariance of the posterior means, or else of q(z)."""
    centred = q.mean - q.mean.mean(0)
    covariance = centred.T @ centred / len(centred)
    variances = covariance.diagonal() if of_means else covariance.diagonal() + q.logvar.exp().mean(0)
    return off_diagonal * 2 * (covariance.triu(1) ** 2).sum() + diagonal * ((variances - 1) ** 2).sum()


def averaged_where_shared(mean: "Tensor", logvar: "Tensor") -> tuple["Tensor", "Tensor"]:
    """Return the posteriors of pairs of views, averaged in the latents that each pair seems to share.

    The rows are the first views, and then the second. A latent is shared if the KL between its two
    posteriors is below the midpoint of the pair's smallest and largest KL.
    """
    import torch

    means, logvars = mean.unflatten(0, (2, -1)), logvar.unflatten(0, (2, -1))
    with torch.no_grad():
        log_ratio = logvars[0] - logvars[1]
        kl = (log_ratio.exp() + (means[0] - means[1]) ** 2 / logvars[1].exp() - 1 - log_ratio) / 2
        shared = kl < (kl.amin(1, keepdim=True) + kl.amax(1, keepdim=True)) / 2
    return (
        torch.where(shared, means.mean(0), means).flatten(0, 1),
        torch.where(shared, logvars.logsumexp(0) - math.log(2), logvars).flatten(0, 1),
    )


def info_nce(first: "Tensor", second: "Tensor", norm: int) -> "Tensor":
    """Return the cross-entropy of picking each row's own second view, with logits -Σ |difference|^norm."""
    differences = first.T.contiguous()[:, :, None] - second.T.contiguous()[:, None]
    distances = (differences.abs() if norm == 1 else differences**2).sum(0)
    return -distances.neg().log_softmax(1).diagonal().mean()
