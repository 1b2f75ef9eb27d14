"""The majority-vote classifier behind the FactorVAE and z-max scores."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from pipeline.core import Context, NotApplicable, Result, Table
from pipeline.core.arrays import Array
from pipeline.estimators.scaling import deviations
from pipeline.metrics.intervention.batches import Draw, Draws, accuracy_result, share_of, summarise

BatchSize = Annotated[int, Field(ge=2)]


class Ballot:
    """Casts votes: in each batch, one latent's variance stands out against its variance overall."""

    def __init__(
        self,
        ctx: Context,
        name: str,
        extreme: Callable[..., Array],
        *,
        batch_size: int,
        scale_samples: int,
        prune_sd: float,
    ) -> None:
        self.ctx, self.name, self.extreme, self.batch_size = ctx, name, extreme, batch_size
        spreads = _overall_spreads(ctx, scale_samples, ctx.rng("metric", name, "scale"))
        self.active = (spreads > 0) & (spreads >= prune_sd)
        self.units = np.where(spreads > 0, spreads, 1.0)
        if not self.active.any():
            cause = f"has a standard deviation under {prune_sd}" if prune_sd else "is constant"
            raise NotApplicable(f"every latent {cause}")

    def result(
        self, draws: Draws, train_examples: int, test_examples: int, rescale: bool, artifact: str
    ) -> Result:
        """Return the held-out accuracy of the vote, with the training votes."""
        votes = self._count(draws, train_examples, "train")
        terms = accuracies(votes, self._count(draws, test_examples, "test"))
        title = f"Training votes of {self.name}"
        table = Table(votes, self.ctx.code.names, self.ctx.factors.names, title)
        return replace(accuracy_result(self.name, terms, rescale), artifacts={artifact: table})

    def _count(self, draws: Draws, examples: int, split: str) -> Array:
        """Count (latents, factors) votes. Factors use the same random numbers, so their order is moot."""
        votes = np.zeros((len(self.active), len(draws[split])))
        for factor, draw in enumerate(draws[split]):
            votes[self.active, factor] = self._votes(draw, share_of(examples, self.ctx), split)
        return votes

    def _votes(self, draw: Draw, examples: int, split: str) -> Array:
        rng = self.ctx.rng("metric", self.name, split)

        def relative(count: int) -> Array:
            return _variances(draw(count, self.batch_size, rng), self.units)

        ratios = summarise(self.ctx, relative, examples, self.batch_size)[:, self.active]
        return _shared_among(ratios == self.extreme(ratios, axis=1, keepdims=True)).sum(axis=0)


def accuracies(train: Array, test: Array) -> Array:
    """Return each factor's share of test votes that went to latents whose most-voted factor it is."""
    classifier = _shared_among(np.isclose(train, train.max(axis=1, keepdims=True), rtol=1e-12, atol=0))
    return (classifier * test).sum(axis=0) / test.sum(axis=0)


def _shared_among(winners: Array) -> Array:
    """Splits each row's one vote among its tied winners; taking the first would depend on column order."""
    return winners / winners.sum(axis=1, keepdims=True)


def _variances(batches: Array, units: Array) -> Array:
    """Return (batches, latents) sample variances in `units`; exactly 0 where a latent does not move."""
    moves = batches - batches[:, :1]
    moves /= units  # before squaring, which could overflow or vanish
    rows = moves.shape[1]
    squares, sums = np.einsum("brl,brl->bl", moves, moves), np.einsum("brl->bl", moves)
    return (squares - sums**2 / rows) / (rows - 1)


def _overall_spreads(ctx: Context, samples: int, rng: np.random.Generator) -> Array:
    latents, simulator = ctx.stored_latents, ctx.data.simulator
    if simulator:
        latents = summarise(
            ctx, lambda count: simulator.encode(simulator.sample(count, rng), rng), samples, 1
        )
    return deviations(latents) * np.sqrt(len(latents) / (len(latents) - 1))
