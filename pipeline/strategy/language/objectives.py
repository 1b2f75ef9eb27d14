"""The losses that split a fitted model into a router and a generator. Each is R + beta KL(q || r).

`surprisal` is -log g(y_t | x, z, y_<t) as (rows, latents, tokens), with 0 outside the solution.
"""

from torch import Tensor

BALANCING_ROUNDS = 5


def plain_cost(surprisal: Tensor) -> Tensor:
    """Return R = -log g(y | x, z), which `elbo` and `beta` use."""
    return surprisal.sum(2)


def directed_cost(
    surprisal: Tensor, frozen: Tensor, in_solution: Tensor, alpha: float, gamma: float
) -> Tensor:
    """Return R = (1 / c) sum_t a_t (-log g(y_t)), where a_t = alpha / T + (1 - alpha) w_t.

    `frozen` holds the base model's surprisals b_t, whose mean over the T tokens is c. w_t is in proportion
    to b_t^gamma, and scaled so that R is 1 when the generator equals the base model.
    """
    length = in_solution.sum(1, keepdim=True)
    b = frozen.clamp(min=1e-6) * in_solution
    c = b.sum(1, keepdim=True) / length
    w = b**gamma * c / (b ** (gamma + 1)).sum(1, keepdim=True)
    a = alpha / length + (1 - alpha) * w
    return (a[:, None] * surprisal).sum(2) / c


def bound(cost: Tensor, log_router: Tensor, beta: float) -> dict[str, Tensor]:
    """Return E_q[R] + beta KL(q || r) and its two terms, at the best q that uses the latents equally.

    That is q ~ r exp(-R / beta), rescaled in turn over the batch and over the latents (Sinkhorn's method).
    Without the balance, one latent that starts ahead can take every solution.
    """
    log_q = (log_router - cost / beta).detach().log_softmax(1)
    for _ in range(BALANCING_ROUNDS):
        log_q = (log_q - log_q.logsumexp(0)).log_softmax(1)
    reconstruction, kl = ((log_q.exp() * term).sum(1).mean() for term in (cost, log_q - log_router))
    return {"loss": reconstruction + beta * kl, "reconstruction": reconstruction, "kl": kl}
