"""Explicitness: how well a linear classifier recovers each factor from all the latents."""

from typing import Literal

import numpy as np

from pipeline.core import Context, NotApplicable, Note, Result, Score, metric
from pipeline.core.arrays import Array
from pipeline.core.metric import AFFINE
from pipeline.core.options import Bins
from pipeline.core.threads import thread_map
from pipeline.estimators.binning import factor_codes, ranks
from pipeline.estimators.classes import require_repeated_classes
from pipeline.estimators.held_out import tested_factors
from pipeline.estimators.logistic import capped_solvers, class_probabilities, ordered_columns
from pipeline.estimators.predictors import probe_rows
from pipeline.estimators.scaling import range_frame, standard_frame
from pipeline.estimators.strays import without_strays

Classifier = Literal["multinomial", "one_vs_rest"]


@metric(
    scores={"explicitness": Score(low=-1.0, title="Explicitness")},
    summary="The ROC AUC of a logistic regression from all latents to each factor's classes. Chance is 0.5.",
    blind_spot="Any invertible linear mixing scores about as well as a clean code.",
    reference="Ridgeway & Mozer 2018",
    fitted=True,
    invariant_to=(*AFFINE, "padding"),
    classic={"clip_strays": False},
)
def explicitness(
    ctx: Context,
    *,
    classifier: Classifier = "multinomial",
    held_out: bool = True,
    rescale: bool = False,
    bins: Bins = 24,
    clip_strays: bool = True,
) -> Result:
    """The one-against-the-rest AUC, averaged over the classes on both sides of the split and then over
    factors. `multinomial` is one model on standardised latents. `one_vs_rest` is a balanced model per class
    on latents scaled to [0, 1], with probabilities divided by their sum. `rescale` gives 2 AUC - 1.
    """
    ctx = without_strays(ctx) if clip_strays else ctx
    train, test = probe_rows(ctx, held_out)
    latents, names, codes = ordered_columns(ctx.latents), ctx.factors.names, factor_codes(ctx, bins)
    origin, unit = (standard_frame if classifier == "multinomial" else range_frame)(latents[train])
    features, query = (latents[train] - origin) / unit, (latents[test] - origin) / unit

    tested = np.flatnonzero(tested_factors(ctx, np.ptp(codes[test], axis=0) > 0)).tolist()

    def areas(factor: int) -> list[float]:
        known, truth = codes[train, factor], codes[test, factor]
        if not held_out:
            require_repeated_classes(known, names[factor])
        classes = np.unique(known)
        if len(classes) < 2 or not np.isin(truth, classes).any():
            raise NotApplicable(f"too few classes of '{names[factor]}' are in both training and scored rows")
        scored = zip(classes, _probabilities(features, known, query, classifier).T, strict=True)
        return [_auc(truth == label, column) for label, column in scored if label in truth]

    with capped_solvers():
        by_factor = thread_map(areas, tested, ctx.threads)
    terms = np.full(len(names), np.nan)
    terms[tested] = [np.mean(each) for each in by_factor]
    terms = 2 * terms - 1 if rescale else terms
    notes = [
        Note(
            "unscored_class",
            f"Explicitness leaves out {missing} classes of '{names[factor]}' that a side of the split lacks.",
        )
        for factor, each in zip(tested, by_factor, strict=True)
        if (missing := len(np.unique(codes[:, factor])) - len(each))
    ]
    return Result({"explicitness": terms[tested].mean()}, per_factor={"explicitness": terms}, notes=notes)


def _probabilities(features: Array, labels: Array, query: Array, classifier: Classifier) -> Array:
    if classifier == "multinomial":
        return class_probabilities(features, labels, query)
    by_class = [
        class_probabilities(features, labels == label, query, class_weight="balanced")[:, 1]
        for label in np.unique(labels)
    ]
    return np.transpose(by_class / np.sum(by_class, axis=0))


def _auc(members: Array, probabilities: Array) -> float:
    """Return the area under the ROC curve, in the Mann-Whitney form, which costs one sort."""
    inside = members.sum()
    return (ranks(probabilities)[members].mean() - (inside - 1) / 2) / (len(members) - inside)
