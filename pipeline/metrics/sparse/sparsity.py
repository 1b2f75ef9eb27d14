"""How many latents fire."""

from pipeline.core import Context, Need, Note, Result, Score, metric
from pipeline.metrics.sparse.firing import one_latent_per_concept

NO_WIDTH = "top-k indices do not show how many latents there are; set world.latent_count (in Python, width)"


@metric(
    scores={
        "l0": Score(
            high=None,
            better=None,
            title="L0",
            meaning="How many latents fire in a row, on average.",
            invariant_to=["padding"],
        ),
        "dead_share": Score(
            better=None, title="Dead share", meaning="The share of the latents that never fire."
        ),
    },
    needs=(Need.LATENTS,),
    summary="How many latents fire in a row, and how many never do. It needs no factors.",
    blind_spot="Sparse noise scores like a meaningful code. With few rows, rare latents look dead.",
    reference="Bricken et al. 2023",
    invariant_to=["sign", "scale"],
    ideal_code=one_latent_per_concept,
    classic={"signed": False},
)
def sparsity(ctx: Context, *, signed: bool = True) -> Result:
    """A latent fires when it is not 0, or without `signed`, when it is above 0. L0 is the mean count of
    firing latents in a row. The dead share is that of the latents which fire in no row.
    """
    counts = (ctx.code.values != 0 if signed else ctx.code.values > 0).sum(axis=0)
    dropped = Note("dropped_latents", "The dead share leaves out the latents that were dropped.")
    scores = {"l0": counts.sum() / ctx.code.shape[0], "dead_share": (counts == 0).mean()}
    if not ctx.code.width_known:
        return Result({"l0": scores["l0"]}, skipped={"dead_share": NO_WIDTH})
    return Result(scores, notes=[dropped] if ctx.code.given_names else [])
