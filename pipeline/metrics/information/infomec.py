"""InfoMEC: modularity, explicitness and compactness in units of information."""

import numpy as np

from pipeline.core import Context, Factors, Kind, NotApplicable, Note, Result, Score, metric, shared
from pipeline.core.arrays import Array
from pipeline.core.metric import AFFINE
from pipeline.core.options import Bins
from pipeline.core.threads import thread_map
from pipeline.estimators.adjusted import factor_classes
from pipeline.estimators.binning import by_value, columns, factor_codes
from pipeline.estimators.classes import require_repeated_classes
from pipeline.estimators.counting import entropy, mutual_information
from pipeline.estimators.held_out import inner_folds
from pipeline.estimators.information import Estimator, information
from pipeline.estimators.logistic import capped_solvers, class_probabilities, ordered_columns
from pipeline.estimators.neighbours import neighbour_information
from pipeline.estimators.scaling import standardised
from pipeline.estimators.strays import clipped
from pipeline.estimators.tuned_logistic import class_weights, tuned_log_probabilities

NEIGHBOURS = 10
LEAST_SHARE_OF_RANGE = 1 / 20  # of the widest latent's, for a continuous latent to be active
HEAVY_WEIGHT = 2.0**60  # of each class's rows together; beside it the solver's penalty rounds to nothing
ROWS_SEPARATED_PER_LATENT = 2  # up to so many, most labellings are linearly separable (Cover 1965)
MOST_ONE_HOT = 1024  # columns; discrete latents with more values in all are read as numbers


@metric(
    scores={
        "info_m": Score(title="InfoM", meaning="Whether each latent informs on one factor."),
        "info_e": Score(
            low=None,
            title="InfoE",
            meaning="How well a linear model recovers the factors.",
        ),
        "info_c": Score(title="InfoC", meaning="Whether each factor sits in one latent."),
    },
    summary="Whether each latent informs on one factor (M), a linear model recovers the factors (E), "
    "and each factor sits in one latent (C).",
    blind_spot="InfoM and InfoC are ratios, blind to how little is encoded.",
    reference="Hsu et al. 2023",
    fitted=True,
    assumes_independence=True,
    invariant_to=(*AFFINE, "padding"),
    classic={"estimator": "knn", "held_out": False},
)
def infomec(
    ctx: Context, *, bins: Bins = 24, estimator: Estimator = "adjusted", held_out: bool = True
) -> Result:
    """N is I(latent; factor) / H(factor) over the active latents. InfoM is the mean over latents of
    max N / sum N, rescaled so that an even spread gives 0; InfoC is the same over factors. InfoE is the
    mean over factors of 1 - loss / ln(classes), for the log loss of a balanced logistic model. If every
    latent is discrete, the model sees them one-hot.

    With the adjusted estimator, a latent is active if it shares more with a factor than chance gives, and a
    factor that no latent holds adds 0 to InfoC. With the others, its range must be over a twentieth of the
    largest, unless all are discrete. `knn` uses 10 neighbours. With `held_out`, the model's penalty is tuned
    and its loss is that of held-out rows. Without, it has no penalty and is scored on its training rows.
    """
    adjusted = estimator == "adjusted"
    shares, notes = (_significant_shares(ctx, bins), []) if adjusted else _wide_shares(ctx, bins, estimator)
    formulas = {
        "info_m": lambda: _concentration(shares, "active latent", "factor"),
        "info_e": lambda: (_held_out_explicitness if held_out else _training_explicitness)(ctx, bins),
        "info_c": lambda: _concentration(shares.T, "factor", "active latent", missing_is_0=adjusted),
    }
    terms, skipped = {}, {}
    for score, formula in formulas.items():
        try:
            terms[score] = formula()
        except NotApplicable as reason:
            skipped[score] = str(reason)
    return Result(
        {score: each.mean() for score, each in terms.items()},
        skipped=skipped,
        per_factor={score: each for score, each in terms.items() if score != "info_m"},
        notes=notes,
    )


@shared
def _all_discrete(ctx: Context) -> bool:
    return all(Factors.of(latent).kinds[0] is not Kind.CONTINUOUS for latent in columns(ctx.latents))


def _significant_shares(ctx: Context, bins: int) -> Array:
    info = information(ctx, bins, "adjusted")
    return info.beyond_chance / info.entropies


def _wide_shares(ctx: Context, bins: int, estimator: Estimator) -> tuple[Array, list[Note]]:
    """Return N for the latents whose range makes them active, and a note if that leaves out any that vary."""
    classes, spans = factor_codes(ctx, bins), np.ptp(ctx.latents, axis=0)
    if estimator != "knn":
        matrix = information(ctx, bins, estimator).matrix
    elif _all_discrete(ctx):
        matrix = mutual_information(
            np.array([by_value(latent) for latent in columns(ctx.latents)]).T, classes
        )
    else:
        matrix = neighbour_information(ctx.latents, classes, NEIGHBOURS, ctx.rng("metric", "infomec"))
    active = spans > (0 if _all_discrete(ctx) else LEAST_SHARE_OF_RANGE * spans.max())
    message = "InfoM and InfoC leave out latents whose range is under a twentieth of the widest latent's."
    notes = (
        [Note("narrow_latents", message, scores=["info_m", "info_c"])]
        if (~active & (spans > 0)).any()
        else []
    )
    return matrix[active] / entropy(classes), notes


def _concentration(shares: Array, row: str, column: str, missing_is_0: bool = False) -> Array:
    """Per row, the largest entry's part of the total: 0 for an even spread, 1 for a single entry."""
    count, totals = shares.shape[1], shares.sum(axis=1)
    if count < 2:
        raise NotApplicable(f"needs at least 2 {column}s, and has {count}")
    if not len(totals):
        raise NotApplicable(f"has no {row}")
    if not totals.all() and not missing_is_0:
        raise NotApplicable(f"one {row} shares no information with any {column}, which gives 0 / 0")
    largest = np.divide(shares.max(axis=1), totals, out=np.full(len(totals), 1 / count), where=totals > 0)
    return (largest * count - 1) / (count - 1)


def _held_out_explicitness(ctx: Context, bins: int) -> Array:
    (train, test), features = ctx.split, _features(ctx)
    validation = inner_folds(ctx, train)[0]

    def explained(factor: tuple[str, Array]) -> float:
        name, codes = factor
        classes, labels = np.unique(codes[train], return_inverse=True)
        known = test[np.isin(codes[test], classes)]
        if len(classes) < 2 or not len(known):
            raise NotApplicable(
                f"needs two classes of '{name}' in the training rows, and one of them in the others"
            )
        logs = tuned_log_probabilities(features[train], labels, features[known], validation)
        truth = classes.searchsorted(codes[known])
        return 1 + class_weights(truth) @ logs[np.arange(len(known)), truth] / np.log(len(classes))

    factors = zip(ctx.factors.names, factor_classes(ctx, bins).codes.T, strict=True)
    with capped_solvers():
        return np.array(thread_map(explained, factors, ctx.threads))


def _features(ctx: Context) -> Array:
    """Return the latents that vary, on one scale and with stray values clipped."""
    if not (varies := np.ptp(ctx.latents, axis=0) > 0).any():
        raise NotApplicable("every latent is constant")
    latents = ordered_columns(ctx.latents[:, varies])
    if _all_discrete(ctx):
        values = [np.unique(latent) for latent in latents.T]
        if sum(map(len, values)) <= MOST_ONE_HOT:
            return (
                np.hstack([latent[:, None] == each for latent, each in zip(latents.T, values, strict=True)])
                * 1.0
            )
    return standardised(clipped(latents).T)[0].T


def _training_explicitness(ctx: Context, bins: int) -> Array:
    from sklearn.preprocessing import OneHotEncoder

    for name, codes in zip(ctx.factors.names, factor_codes(ctx, bins).T, strict=True):
        require_repeated_classes(codes, name)
    if len(ctx.latents) <= ROWS_SEPARATED_PER_LATENT * np.count_nonzero(np.ptp(ctx.latents, axis=0)):
        raise NotApplicable(
            "needs more than twice as many rows as latents, or a linear model fits any labels"
        )
    latents = ordered_columns(ctx.latents)
    features = OneHotEncoder().fit_transform(latents) if _all_discrete(ctx) else standardised(latents.T)[0].T

    def explained(codes: Array) -> float:
        labels = by_value(codes)
        # Weights balance the classes and drown the penalty, whose own option differs between releases.
        weights = dict(enumerate(HEAVY_WEIGHT / np.bincount(labels)))
        probabilities = class_probabilities(features, labels, features, class_weight=weights)
        of_truth = probabilities[np.arange(len(labels)), labels].clip(np.finfo(float).eps)
        return 1 + np.log(of_truth).mean() / np.log(probabilities.shape[1])

    with capped_solvers():
        return np.array(thread_map(explained, factor_codes(ctx, bins).T, ctx.threads))
