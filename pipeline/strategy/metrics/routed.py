"""What a model writes under latents that its own router draws: the two scores of Altabaa and Lafferty."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pipeline.core import Context, NotApplicable, Result, Score, shared
from pipeline.core.arrays import Array
from pipeline.strategy.metrics.breakdown import Slices, parts, ratio
from pipeline.strategy.metrics.common import detail, held_out, records_of, strategy_metric
from pipeline.strategy.record_arrays import Outputs, Records
from pipeline.strategy.schema import SUM_TOLERANCE
from pipeline.strategy.tallies import TIE, grouped, overlapping, sums

PAPER = 'Altabaa and Lafferty (2026), "Uncovering Latent Reasoning Strategies in Language Models".'
NO_PAIRS = "no latent was used on two instances of a family"


@dataclass(frozen=True, eq=False)
class Draws:
    """Outputs, grouped by the latent that wrote them."""

    outputs: Outputs
    latent: Array  # equal numbers imply the same family and the same latent
    drawn: Array  # the weight of an output as a draw from its own prompt's router
    reused: Array  # its weight as a reuse of a latent that was drawn for another instance

    def take(self, rows: Array) -> Self:
        return type(self)(self.outputs.take(rows), self.latent[rows], self.drawn[rows], self.reused[rows])


@strategy_metric(
    scores={
        "fidelity": Score(
            title="Fidelity",
            meaning="The share of outputs, under the router's latents, that follow a strategy.",
        ),
        "fidelity_chance": detail(
            "Fidelity chance", "The fidelity of legal moves chosen at random.", better=None
        ),
        "sampling": Score(
            None, None, None, title="Sampling", word=True, meaning="How the model's outputs were sampled."
        ),
    },
    summary="The share of outputs that follow some strategy, when the router draws the latent.",
    blind_spot="A model that ignores its latent, or knows one strategy, can score 1.",
    reference=PAPER,
)
def fidelity(ctx: Context) -> Result:
    """Scored on the split `test`, if there is one. A forced output is weighted by the router."""
    records, draws = records_of(ctx), _draws(ctx)
    outputs, weights = draws.outputs, draws.drawn
    scored = held_out(records, outputs) & (weights > 0)
    if not scored.any():
        raise NotApplicable("needs outputs under a latent that was drawn for their own problem")
    slices: Slices = {
        f"fidelity/{name}": ratio(
            outputs.instance[rows], (weights * outputs.labels.any(axis=1))[rows], weights[rows]
        )
        for name, rows in parts(records, outputs, scored).items()
        if weights[rows].any()
    }
    scores, labels, skipped = {"fidelity": slices["fidelity/all"][0]}, {}, {}
    if np.isnan(chance := np.average(outputs.random_fit[scored], weights=weights[scored])):
        skipped["fidelity_chance"] = "needs 'random_fit' in every output, as `check` writes it"
    else:
        scores["fidelity_chance"] = float(chance)
    if len(records.sampling) == 1:
        labels["sampling"] = records.sampling[0]
    else:
        skipped["sampling"] = "the outputs do not name one way of sampling"
    return Result(scores, labels, skipped, slices=slices)


@strategy_metric(
    scores={
        "analogical_consistency": Score(
            title="Analogical cons.",
            meaning="How often a latent drawn for one problem gives the same strategy on another.",
        ),
        "analogical_consistency_chance": detail(
            "Analogical chance", "The same when each problem draws a latent of its own.", better=None
        ),
    },
    summary="How often a latent that the router drew for one problem gives its strategy on another.",
    blind_spot="A generator with a single strategy scores 1, so compare it with its chance level.",
    reference=PAPER,
)
def analogical_consistency(ctx: Context) -> Result:
    """The share of pairs of outputs whose sets of strategies overlap, on the split `test` if there is one.

    The first of a pair is written under a latent from its prompt's router, and the second under the same
    latent on another instance of the family.
    """
    records, draws = records_of(ctx), _draws(ctx)
    scored = parts(records, draws.outputs, held_out(records, draws.outputs))
    estimates = {name: _agreement(draws.take(rows)) for name, rows in scored.items()}
    if not (overall := estimates.get("all")):
        raise NotApplicable(NO_PAIRS)
    chosen = draws.take(scored["all"])
    scores, skipped = {"analogical_consistency": overall[0]}, {}
    if chance := _agreement(Draws(chosen.outputs, chosen.outputs.family, chosen.drawn, chosen.drawn)):
        scores["analogical_consistency_chance"] = chance[0]
    else:
        skipped["analogical_consistency_chance"] = "latents were drawn for only one instance of each family"
    slices = {f"analogical_consistency/{name}": estimate for name, estimate in estimates.items() if estimate}
    return Result(scores, skipped=skipped, slices=slices)


@shared
def _draws(ctx: Context) -> Draws:
    """Return the routed outputs or, if there are none, the forced outputs under their routers' weights."""
    records = records_of(ctx)
    if len(routed := records.routed):
        return Draws(routed, routed.draw, routed.is_source.astype(float), (~routed.is_source).astype(float))
    forced = records.forced
    if not len(forced) or np.isnan(routes := _routes(records)).any():
        raise NotApplicable("needs routed records, or forced records and a router for each of their prompts")
    cells = grouped(forced.prompt, forced.latent)
    share = 1 / np.bincount(cells)[cells]
    if np.bincount(forced.prompt, routes * share)[forced.prompt].min() < 1 - 2 * SUM_TOLERANCE:
        raise NotApplicable("needs an output under every latent that a prompt's router may draw")
    return Draws(forced, grouped(forced.family, forced.latent), routes * share, share)


def _routes(records: Records) -> Array:
    """Return the router's probability of each forced latent, from its record or an observed one, or NaN."""
    observed, forced = records.observed, records.forced
    if not observed.router.any():
        return forced.route
    totals = sums(observed.prompt, observed.router, 1 + max(observed.prompt.max(), forced.prompt.max()))
    with np.errstate(invalid="ignore"):
        means = totals[forced.prompt, forced.latent] / totals.sum(axis=1)[forced.prompt]
    return np.where(np.isnan(forced.route), means, forced.route)


def _agreement(draws: Draws) -> tuple[float, float | None, float | None] | None:
    """Return the mean, over drawn outputs, of the share of their reuses that agree. None: no pairs."""
    outputs, on_instance = draws.outputs, grouped(draws.latent, draws.outputs.instance)

    def on_other_instances(weights: Array) -> tuple[Array, Array]:
        """Return the weight of each output's partners that share a label with it, and of all its partners."""
        agreeing, every = overlapping(draws.latent, outputs, weights) - overlapping(
            on_instance, outputs, weights
        )
        return agreeing, every

    agreeing, partners = on_other_instances(draws.reused)
    first = np.divide(draws.drawn, partners, out=np.zeros(len(outputs)), where=partners > TIE)
    if not first.any():
        return None
    as_second = tuple(draws.reused * weight for weight in on_other_instances(first))
    return ratio(outputs.instance, first * agreeing, first * partners, as_second)
