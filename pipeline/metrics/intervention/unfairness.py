"""How much the prediction of one factor moves when another is set."""

from dataclasses import replace

import numpy as np

from pipeline.core import Context, Need, Representation, Result, Score, Simulator, Table, metric
from pipeline.core.arrays import Array, read_only
from pipeline.core.options import Bins, Count
from pipeline.core.seeds import integer_seed
from pipeline.estimators.binning import factor_codes
from pipeline.estimators.trees import Engine, fit_boosting


@metric(
    scores={"unfairness": Score(better="lower", title="Unfairness")},
    needs=(Need.LATENTS, Need.FACTORS, Need.SIMULATOR),
    summary="Does setting one factor change what a classifier predicts for another?",
    blind_spot="A classifier that learns nothing is fair, so noise scores as well as a perfect code.",
    reference="Locatello, Abbati et al. 2019",
    fitted=True,
    invariant_to=("sign", "monotone", "padding"),
    fails={"wide_noise": ["unfairness"], "more_noise": ["unfairness"]},
)
def unfairness(
    ctx: Context,
    *,
    engine: Engine = "native",
    bins: Bins = 24,
    train_examples: Count = 10_000,
    batch_size: Count = 100,
    redraw_noise: bool = False,
) -> Result:
    """The mean over ordered pairs of factors (target, sensitive) of mean_v |P_v - P| / 2.

    A boosted classifier of the target is fitted on fresh rows. One batch is encoded with the sensitive
    factor set to each of its values v; P_v is the histogram of the predictions, and P the mean of the P_v.
    A continuous factor has its bins as classes, and each bin's median as a value. The encoder's noise is
    the same for every v, unless `redraw_noise` is set.
    """
    ctx.require(factors=2)
    simulator, rng, names = ctx.data.simulator, ctx.rng("metric", "unfairness"), ctx.factors.names
    assert simulator is not None
    values = read_only(simulator.sample(train_examples, rng))
    classes = factor_codes(Context(Representation(factors=replace(ctx.factors, values=values))), bins)
    batches = [
        _with_each_value(
            simulator, factor, _medians(values[:, factor], classes[:, factor]), batch_size, redraw_noise, rng
        )
        for factor in range(len(names))
    ]
    train, seed = np.asarray(simulator.encode(values, rng)), integer_seed(rng)
    fit = fit_boosting(train, classes, np.vstack(batches), engine=engine, seed=seed, threads=ctx.threads)
    by_sensitive = np.split(fit.predictions, np.cumsum([len(batch) for batch in batches])[:-1])
    matrix = np.array(
        [[disparity(guess.reshape(-1, batch_size)) for guess in part.T] for part in by_sensitive]
    )
    np.fill_diagonal(matrix, np.nan)
    terms = np.nanmean(matrix, axis=0)
    return Result(
        scores={"unfairness": terms.mean()},
        per_factor={"unfairness": terms},
        artifacts={"unfairness_matrix": Table(matrix, names, names, "Unfairness", "sensitive", "target")},
    )


def disparity(predictions: Array) -> float:
    """Return the mean total variation between the histogram of each row of classes and that of them all."""
    histograms = np.array(
        [np.bincount(row, minlength=predictions.max() + 1) / len(row) for row in predictions]
    )
    return np.abs(histograms - histograms.mean(axis=0)).sum(axis=1).mean() / 2


def _medians(values: Array, classes: Array) -> list[float]:
    return [np.median(values[classes == label]) for label in np.unique(classes)]


def _with_each_value(
    simulator: Simulator,
    factor: int,
    values: list[float],
    rows: int,
    redraw_noise: bool,
    rng: np.random.Generator,
) -> Array:
    """Encode one batch with each value in turn. Noise that is redrawn for each counts as unfairness."""
    batch, seed = simulator.sample(rows, rng), integer_seed(rng)
    chosen = np.arange(batch.shape[1]) == factor
    streams = (rng if redraw_noise else np.random.default_rng(seed) for _ in values)
    return np.vstack(
        [
            simulator.encode(np.where(chosen, value, batch), noise)
            for value, noise in zip(values, streams, strict=True)
        ]
    )
