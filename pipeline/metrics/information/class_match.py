"""One latent for each class: the matching scores of single-cell work."""

from collections.abc import Iterator, Sequence

import numpy as np

from pipeline.core import Context, Factors, Kind, Latents, NotApplicable, Note, Result, Score, Table, metric
from pipeline.core.arrays import Array
from pipeline.core.metric import AFFINE
from pipeline.core.options import Bins
from pipeline.estimators.binning import by_value
from pipeline.estimators.information import CONSTANT, CountingEstimator, class_information
from pipeline.estimators.matching import best_matching
from pipeline.metrics.information.gaps import CLASSIC, completed, in_unit_range, leading_shares, share_gaps

MOST_CLASSES = 2048


def _one_latent_per_class(factors: Factors) -> Latents:
    from scipy.sparse import csc_array

    return Latents.of(csc_array(_classes(factors)[2], dtype=np.float32))


@metric(
    scores={
        "lms": Score(title="LMS", meaning="How well each class is told by a latent of its own."),
        "msas": Score(title="MSAS", meaning="How well each class is told by its best latent."),
        "msgs": Score(title="MSGS", meaning="How far each class's best latent leads the runner-up."),
    },
    summary="Whether each class of a factor has a latent of its own.",
    blind_spot="One latent that separates every class scores 1 on MSAS.",
    reference="Moinfar & Theis 2024",
    invariant_to=(*AFFINE, "padding"),
    ideal_code=_one_latent_per_class,
    classic=CLASSIC,
)
def class_match(ctx: Context, *, bins: Bins = 10, estimator: CountingEstimator = "adjusted") -> Result:
    """Each class of each discrete or categorical factor is a 0/1 target, and S is I(latent; target) /
    H(target). Averaged over classes, `lms` is S under the best one-to-one matching, `msas` the largest S,
    and `msgs` its gap to the second.
    """
    names = ctx.factors.names
    owners, labels, targets = _classes(ctx.factors)
    info, width = class_information(ctx, targets, bins, estimator), ctx.code.shape[1]
    matched = np.mean([_matched(chosen, scored, info.entropies) for chosen, scored in info.folds], axis=0)
    top, runner_up = leading_shares(info)
    terms = {"lms": np.minimum(matched / info.entropies, 1), "msas": np.minimum(top, 1)}
    skipped = {}
    if width > 1:
        terms["msgs"] = share_gaps(info, top, runner_up)
    else:
        skipped["msgs"] = "needs at least 2 latents, and has 1"
    counts = np.bincount(owners, minlength=len(names))
    divisors = np.where(counts > 0, counts, np.nan)
    table = Table(
        info.matrix / info.entropies,
        ctx.code.names,
        labels,
        "Share of a class's entropy",
        column_title="class",
    )
    result = Result(
        {score: in_unit_range(by_class.mean()) for score, by_class in terms.items()},
        skipped=skipped,
        per_factor={
            score: np.bincount(owners, by_class, len(names)) / divisors for score, by_class in terms.items()
        },
        artifacts={"class_matrix": table},
        notes=list(_notes(names, counts, width)),
    )
    return completed(result, ctx, info, bins)


def _matched(chosen: Array, scored: Array, entropies: Array) -> Array:
    """Return each class's entry of `scored` under the best matching of `chosen`, or 0 if it has no latent."""
    # A constant latent suits all classes alike, and rounding error must not part a tie differently by fold.
    latents, classes = best_matching((chosen / entropies).clip(CONSTANT).round(12))
    return np.bincount(classes, scored[latents, classes], chosen.shape[1])


def _notes(names: Sequence[str], counts: Array, width: int) -> Iterator[Note]:
    """`counts` has the number of classes of each factor, and `width` is the number of latents."""
    if continuous := ", ".join(f"'{names[factor]}'" for factor in np.flatnonzero(counts == 0).tolist()):
        yield Note(
            "no_classes", f"class_match leaves out {continuous}, since continuous factors have no classes."
        )
    if binary := ", ".join(f"'{names[factor]}'" for factor in np.flatnonzero(counts == 2).tolist()):
        yield Note(
            "binary_classes",
            f"Each class of {binary} determines the other, so lms asks for two latents there and msgs for "
            "one. No code is best on both, and the ideal level is that of two.",
        )
    if width < counts.sum():
        yield Note(
            "unmatched_classes",
            "There are fewer latents than classes, and each unmatched class adds 0 to lms.",
            scores=["lms"],
        )


def _classes(factors: Factors) -> tuple[Array, list[str], Array]:
    """For each class, its factor and its name; then the (rows, classes) 0/1 targets."""
    classes = [
        (factor, code, f"{factors.names[factor]}={label}")
        for factor, kind in enumerate(factors.kinds)
        if kind is not Kind.CONTINUOUS
        for code, label in enumerate(factors.class_names(factor))
    ]
    if not classes:
        raise NotApplicable("needs a discrete or categorical factor, and all are continuous")
    if len(classes) > MOST_CLASSES:
        raise NotApplicable(f"is skipped above {MOST_CLASSES} classes, and there are {len(classes)}")
    owners, numbers, labels = zip(*classes, strict=True)
    codes = {factor: by_value(factors.values[:, factor]) for factor in set(owners)}
    targets = np.array([codes[factor] == code for factor, code in zip(owners, numbers, strict=True)])
    return np.array(owners), list(labels), targets.view(np.uint8).T
