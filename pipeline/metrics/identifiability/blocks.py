"""Block identifiability: whether each group of latents holds one group of factors, and no other."""

from collections.abc import Callable

import numpy as np

from pipeline.core import Context, NotApplicable, Note, Result, Score, Table, metric
from pipeline.core.arrays import Array
from pipeline.core.metric import AFFINE, Options
from pipeline.core.seeds import integer_seed
from pipeline.core.splits import Split, numbered_by_appearance
from pipeline.core.threads import thread_map
from pipeline.estimators.classes import classified
from pipeline.estimators.held_out import inner_folds, tested_factors, thinned, varies_in
from pipeline.estimators.kernel_ridge import kernel_ridge
from pipeline.estimators.matching import best_matching
from pipeline.estimators.predictors import CLASSIC_PREDICTORS, Classes
from pipeline.estimators.scaling import standardised
from pipeline.estimators.strays import without_strays
from pipeline.estimators.tuned_logistic import class_weights
from pipeline.metrics.identifiability.groups import Groups, group_columns

MOST_TRAINING_ROWS = 4000
MOST_HELD_OUT_ROWS = 10_000
UNGROUPED_NOTE = Note(
    "ungrouped_latents",
    "Without latent_groups, all latents are one block, so block_r2 is that of the best factor group "
    "and block_leakage that of the second best.",
)


def _ideal_groups(ctx: Context, options: Options) -> Options:
    """Return the options for the ideal code, in which each group of factors is a group of latents."""
    if options["latent_groups"] is None:
        return options
    groups = {
        name: members for name, members in _factor_groups(ctx, options["factor_groups"]).items() if members
    }
    if set(options["latent_groups"]) <= set(groups):
        groups = {name: groups[name] for name in options["latent_groups"]}
    return {**options, "latent_groups": groups}


@metric(
    scores={
        "block_r2": Score(
            low=None, title="Block R²", meaning="How well each latent group predicts its own factors."
        ),
        "block_leakage": Score(
            better="lower",
            title="Block leakage",
            meaning="How well each latent group predicts other groups' factors.",
        ),
    },
    summary="Whether each group of latents predicts its own group of factors, and no other.",
    blind_spot="Mixing inside a block goes unseen. Noise leaks nothing, and correlated factors leak "
    "even in a perfect code.",
    reference="von Kügelgen et al. 2021; Lippe et al. 2022",
    fitted=True,
    invariant_to=(*AFFINE, "padding"),
    for_ideal=_ideal_groups,
    fails={"wide_noise": ["block_leakage"]},
    classic={"cross_validated": False, **CLASSIC_PREDICTORS},
)
def blocks(
    ctx: Context,
    *,
    latent_groups: Groups | None = None,
    factor_groups: Groups | None = None,
    cross_validated: bool = True,
    balanced: bool = True,
    class_numbers: bool = True,
    clip_strays: bool = True,
) -> Result:
    """R²[g, h] is the held-out R² of kernel ridge regression from latent group g, averaged over factor
    group h. A factor of classes takes balanced accuracy, rescaled so that a constant guess gives 0.

    Groups pair by name, then by the best matching. `block_r2` is the mean over pairs, and `block_leakage`
    the mean over latent groups of the largest other entry, floored at 0. Folds of the training rows choose
    the penalties, the pairs and the largest entries. Without `cross_validated`, the penalties are chosen by
    leaving out single rows, and the rest on the held-out rows.
    """
    ctx = without_strays(ctx) if clip_strays else ctx
    sources = _latent_groups(ctx, latent_groups)
    split = thinned(ctx, ctx.split[0], MOST_TRAINING_ROWS), thinned(ctx, ctx.split[1], MOST_HELD_OUT_ROWS)
    targets = _tested_groups(ctx, _factor_groups(ctx, factor_groups), split[1])
    factors = sorted(factor for members in targets.values() for factor in members)
    quality_of = _quality_function(ctx, split, factors, Classes(balanced, class_numbers), cross_validated)
    quality = np.full((len(sources), len(ctx.factors.names), 2), np.nan)
    quality[:, factors] = thread_map(quality_of, sources.values(), ctx.threads)
    matrix, validated = np.array([quality[:, members].mean(axis=1) for members in targets.values()]).T
    choosing = validated if cross_validated else matrix

    paired = _pairs(choosing, [*sources], [*targets])
    terms = np.full(len(ctx.factors.names), np.nan)
    for source, target in np.argwhere(paired):
        members = [*targets.values()][target]
        terms[members] = quality[source, members, 0]
    scores, skipped = {"block_r2": matrix[paired].mean()}, {}
    if (leaky := ~paired.all(axis=1)).any():
        largest = np.where(paired, -np.inf, choosing)[leaky].argmax(axis=1)
        scores["block_leakage"] = matrix[leaky, largest].clip(0).mean()
    else:
        skipped["block_leakage"] = "needs a second group of factors"

    notes = [UNGROUPED_NOTE] if latent_groups is None else []
    notes += [
        Note("unpaired_block", f"block_r2 leaves out the factor group '{name}', which has no latent group.")
        for name, pairs in zip(targets, paired.T, strict=True)
        if latent_groups and not pairs.any()
    ]
    table = Table(matrix, [*sources], [*targets], "Held-out R²", "latent group", "factor group")
    return Result(
        scores,
        skipped=skipped,
        per_factor={"block_r2": terms},
        artifacts={"block_matrix": table},
        notes=notes,
    )


def _latent_groups(ctx: Context, groups: Groups | None) -> dict[str, list[int]]:
    names = ctx.code.names
    if groups is None:
        return {"all latents": list(range(len(names)))}
    return group_columns(groups, ctx.code.given_names or names, names, "latent")


def _factor_groups(ctx: Context, groups: Groups | None) -> dict[str, list[int]]:
    names = ctx.factors.names
    if groups is None:
        return {name: [factor] for factor, name in enumerate(names)}
    return group_columns(groups, ctx.factors.given_names or names, names, "factor")


def _tested_groups(ctx: Context, groups: dict[str, list[int]], held_out: Array) -> dict[str, list[int]]:
    """Return the groups of factors, without the factors that these rows cannot test and any empty group."""
    named = np.isin(range(len(ctx.factors.names)), [factor for group in groups.values() for factor in group])
    if not named.any():
        raise NotApplicable("every factor in factor_groups is constant")
    tested = tested_factors(ctx, varies_in(ctx, held_out), named)
    kept = {name: [factor for factor in members if tested[factor]] for name, members in groups.items()}
    return {name: members for name, members in kept.items() if members}


def _pairs(matrix: Array, sources: list[str], targets: list[str]) -> Array:
    """Marks the pairs in the matrix: groups of equal name, then the best matching of the rest."""
    paired = np.array(sources)[:, None] == np.array(targets)
    rows, columns = np.flatnonzero(~paired.any(axis=1)), np.flatnonzero(~paired.any(axis=0))
    if len(rows) and len(columns):
        matched_rows, matched_columns = best_matching(matrix[np.ix_(rows, columns)])
        paired[rows[matched_rows], columns[matched_columns]] = True
    return paired


def _quality_function(
    ctx: Context, split: Split, factors: list[int], classes: Classes, cross_validated: bool
) -> Callable[[list[int]], Array]:
    """Return a function from some latents to each factor's quality on held-out rows, then on the folds."""
    train, test = split
    rows, known, unordered = np.r_[train, test], len(train), classified(ctx, classes.class_numbers)
    targets = [_target_columns(ctx, factor, unordered[factor], rows, known) for factor in factors]
    folds, seed = (
        inner_folds(ctx, train) if cross_validated else None,
        integer_seed(ctx.rng("metric", "blocks")),
    )
    ends = np.cumsum([target.shape[1] for target in targets])[:-1]

    def quality(latents: list[int]) -> Array:
        inputs = ctx.code.select(np.array(latents, dtype=np.intp)).dense[rows]
        fit = kernel_ridge(inputs, np.hstack(targets)[:known], seed, folds)
        guesses = np.split(np.vstack([fit.validated, fit.predictions]), ends, axis=1)
        return np.array(
            [_explained(*pair, known, classes.balanced) for pair in zip(targets, guesses, strict=True)]
        )

    return quality


def _target_columns(ctx: Context, factor: int, unordered: bool, rows: Array, known: int) -> Array:
    """Return one standardised column for an ordered factor, or a 0/1 column for each class."""
    values = ctx.factors.values[rows, factor]
    if not unordered:
        return standardised(values)[0][:, None]
    labels = numbered_by_appearance(values)  # an order that ignores the classes' names
    return (labels[:, None] == np.arange(labels.max() + 1)).astype(np.float64)


def _explained(target: Array, guess: Array, known: int, balanced: bool) -> list[float]:
    """Return R² or rescaled accuracy: on the held-out rows, then on the first `known`, which trained."""
    sides = slice(known, None), slice(known)
    if target.shape[1] == 1:
        return [1 - np.mean((target - guess)[rows] ** 2) / (target[rows].var() or 1) for rows in sides]
    labels = target.argmax(axis=1)
    right = (guess / target[:known].sum(axis=0).clip(1) if balanced else guess).argmax(axis=1) == labels
    return [_rescaled_accuracy(right[rows], labels[rows], balanced) for rows in sides]


def _rescaled_accuracy(right: Array, labels: Array, balanced: bool) -> float:
    weights = class_weights(labels) if balanced else np.ones(len(labels))
    accuracy, constant = right @ weights / weights.sum(), np.bincount(labels, weights).max() / weights.sum()
    return (accuracy - constant) / (1 - constant) if np.ptp(labels) else 0.0
