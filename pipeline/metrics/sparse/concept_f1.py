"""How well single latents, and unions of them, detect each concept."""

from typing import NamedTuple

import numpy as np

from pipeline.core import Context, NotApplicable, Result, Score, Table, metric
from pipeline.core.arrays import Array
from pipeline.core.options import Share
from pipeline.core.sparse_arrays import Sparse, from_dense, take_rows
from pipeline.estimators.predictors import probe_rows
from pipeline.metrics.sparse.detectors import Detector, DetectorSearch, stored_rows
from pipeline.metrics.sparse.firing import concept_notes, concepts, mean_by_factor, one_latent_per_concept

ROUNDING = 1e-12  # a gain that equals `least_gain` must not pass it by rounding
MOST_CONCEPTS_TO_DRAW = 64


class Detection(NamedTuple):
    """A latent that was chosen for a concept, and the scored rows on which it fires."""

    latent: int
    rows: Array
    joint_f1: float  # of the "or" of this latent and those chosen before it


@metric(
    scores={
        "concept_f1": Score(title="Concept F1", meaning="How well the best single latent detects a concept."),
        "concept_splitting": Score(
            high=None,
            better=None,
            title="Concept splitting",
            meaning="How many latents share a concept's rows.",
        ),
    },
    summary="How well one latent's firing detects each concept, and how many latents share it.",
    blind_spot="Absorption lowers F1 without raising splitting. A latent that always fires scores well on "
    "common concepts. Unlabelled concepts go unseen.",
    reference="F1 of single latents as in Chanin et al. 2024; the count of splitting is our own",
    invariant_to=["sign", "scale", "padding"],
    ideal_code=one_latent_per_concept,
    classic={"held_out": False, "thresholds": False},
)
def concept_f1(
    ctx: Context, *, least_gain: Share = 0.03, held_out: bool = True, thresholds: bool = True
) -> Result:
    """A concept is a two-valued factor, or one class of a factor. Training rows choose its best latent, with
    a sign and a threshold beyond which that fires; 0 never fires. F1 is that latent's on held-out rows.
    Splitting counts the latents added greedily, as an "or", while F1 rises by over `least_gain` on both
    sides of the split, starting from 0. Both are means over concepts.

    Without `thresholds`, a latent fires above 0. Without `held_out`, all rows both choose and score.
    """
    values = ctx.code.values if ctx.code.is_sparse else from_dense(ctx.code.values)
    train, test = probe_rows(ctx, held_out)
    training, tested = (take_rows(values, side) if held_out else values for side in (train, test))
    search, members = DetectorSearch(training, thresholds), one_latent_per_concept(ctx.factors).values
    in_training, in_test = take_rows(members, train), take_rows(members, test)
    best, counts = np.full((2, members.shape[1]), np.nan)
    detections = {}
    for concept in np.flatnonzero(np.diff(in_training.indptr) * np.diff(in_test.indptr)).tolist():
        detectors = search.greedy(stored_rows(in_training, concept), least_gain + ROUNDING)
        detections[concept] = _tested(detectors, tested, stored_rows(in_test, concept))
        joint = [detection.joint_f1 for detection in detections[concept]] or [0.0]
        best[concept] = joint[0]
        counts[concept] = np.cumprod(np.diff(joint, prepend=0) > least_gain + ROUNDING).sum()
    if not detections:
        raise NotApplicable("needs a concept that has both training and held-out rows")
    terms = {"concept_f1": best, "concept_splitting": counts}
    return Result(
        {score: float(np.nanmean(values)) for score, values in terms.items()},
        per_factor={score: mean_by_factor(ctx, values) for score, values in terms.items()},
        artifacts=_tables(ctx, detections, in_test),
        notes=concept_notes(ctx, best),
    )


def _tested(detectors: list[Detector], latents: Sparse, concept_rows: Array) -> list[Detection]:
    covered, detections = np.zeros(latents.shape[0], bool), []
    for detector in detectors:
        covered[rows := detector.firing_rows(latents)] = True
        joint_f1 = 2 * covered[concept_rows].sum() / (covered.sum() + len(concept_rows))
        detections.append(Detection(detector.latent, rows, joint_f1))
    return detections


def _tables(ctx: Context, detections: dict[int, list[Detection]], members: Sparse) -> dict[str, Table | str]:
    """Return each concept's chosen latents, and the F1 of each, as first chosen, with every concept."""
    names, sizes, by_row = (
        [concept.name for concept in concepts(ctx)],
        np.diff(members.indptr),
        members.tocsr(),
    )
    lines, with_every_concept = {}, dict[str, Array]()
    for concept, chosen in detections.items():
        for latent, rows, joint_f1 in chosen:
            hits, name = np.bincount(by_row[rows].indices, minlength=len(names)), ctx.code.names[latent]
            f1 = 2 * hits / np.maximum(len(rows) + sizes, 1)
            precision, recall = hits[concept] / (len(rows) or np.nan), hits[concept] / sizes[concept]
            lines[f"{names[concept]}: {name}"] = [f1[concept], precision, recall, joint_f1]
            with_every_concept.setdefault(name, f1)
    if not lines:
        return {}
    headings = ["F1", "precision", "recall", "F1 with the latents before"]
    title = "The latents that detect each concept"
    listing = Table(np.array([*lines.values()]), [*lines], headings, title, "concept: latent", "", None)
    if len(names) > MOST_CONCEPTS_TO_DRAW:
        return {"concept_latents": listing}
    matrix, latents = np.array([*with_every_concept.values()]), [*with_every_concept]
    heatmap = Table(matrix, latents, names, "F1 of a latent's firing", column_title="concept")
    return {"concept_latents": listing, "concept_f1_matrix": heatmap}
