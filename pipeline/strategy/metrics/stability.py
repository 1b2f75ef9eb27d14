"""Whether one map from latents to strategies serves every instance, wording, split and family."""

from pipeline.core import Context, Result
from pipeline.core.options import Count
from pipeline.strategy.metrics.common import (
    CLASSIC,
    NO_OBSERVED,
    LatentAssignment,
    ScoreOrReason,
    Values,
    detail,
    posterior_assignment,
    result,
    strategy_metric,
    where_shared,
)
from pipeline.strategy.tallies import grouped

SCORES = {
    "stability_instance": detail(
        "Instance stab.", "The share of alignment that is left when one map must serve all instances."
    ),
    "stability_template": detail(
        "Template stab.", "The share of alignment that is left when one map must serve all wordings."
    ),
    "stability_split": detail(
        "Split stab.", "The share of alignment that is left when one map must serve all splits."
    ),
    "cross_task_agreement": detail(
        "Cross-task agr.", "The share of alignment that is left when one map must serve all families."
    ),
}


@strategy_metric(
    scores=SCORES,
    summary="Whether a latent keeps its meaning across instances, templates, splits and families.",
    blind_spot="A random posterior is equally bad everywhere, so it looks stable. Read it beside alignment.",
    classic=CLASSIC,
)
def stability(ctx: Context, *, min_families: Count = 2) -> Result:
    """The part of the matching that survives when one map must serve all slices.

    stability_FIELD is align_family divided by the alignment with one matching per family and value of the
    field. cross_task_agreement is align_global / align_family.
    """
    posterior = posterior_assignment(ctx)
    return result(where_shared(stability_scores(posterior), posterior.records, min_families))


def stability_scores(posterior: LatentAssignment) -> Values:
    traces = posterior.traces
    if not len(traces):
        return dict.fromkeys(SCORES, NO_OBSERVED)
    families, aligned = grouped(traces.family).max() + 1, posterior.by_family(posterior.tables)

    def across(field: str) -> ScoreOrReason:
        slices = grouped(traces.family, getattr(traces, field))
        if slices.max() + 1 == families:
            return f"no family has observed records of two {field}s"
        return aligned / posterior.by(slices)

    values = {f"stability_{field}": across(field) for field in ("instance", "template", "split")}
    values["cross_task_agreement"] = (
        posterior.pooled(posterior.tables) / aligned if families > 1 else "needs two observed families"
    )
    return values
