"""Turns any continuous code into a discrete latent, with no labels."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from pipeline.core import NotApplicable, Representation, Store
from pipeline.core.arrays import Array
from pipeline.core.seeds import integer_seed, stream
from pipeline.strategy.answering import model_records
from pipeline.strategy.models import Channel
from pipeline.strategy.prompts import Prompt, draw_strategies
from pipeline.strategy.record_arrays import Records
from pipeline.strategy.task import Task

RESTARTS = 10
ITERATIONS = 50


def read_out_records(task: Task, latents: int, encoded: Representation) -> Records:
    """Return the strategy records of an encoder whose code is continuous."""
    if encoded.simulator is None:
        raise NotApplicable("needs more samples: a factor was constant when the encoder was fitted")
    return model_records(_read_out(encoded.simulator.encode, task, latents), task, Store())


def _read_out(encode: Callable[[Array, np.random.Generator], Array], task: Task, latents: int) -> Channel:
    """Return a model whose latents cluster the axis that moves most when only the solution changes."""
    tasks, rng = task.tasks, stream(task.tasks.seed, "readout")
    training = list(tasks.training(task.training.count))
    first, second = (
        encode(tasks.factors_of(training, draw_strategies(training, rng)), rng) for _ in range(2)
    )
    codes = np.concatenate([first, second], dtype=float)
    moved, variance = np.mean((first - second) ** 2, axis=0), codes.var(axis=0)
    axis = np.argmax(moved / np.where(variance > 0, variance, np.inf))
    centres, salt = _centres(codes[:, axis], latents, rng), integer_seed(rng)

    def assign(prompt: Prompt) -> Array:
        noise = stream(salt, *prompt.identity.values())  # the same whenever this prompt is seen
        code = encode(tasks.factors_of([prompt] * len(tasks.strategies), range(len(tasks.strategies))), noise)
        return np.abs(code[:, axis, None] - centres).argmin(axis=1)

    return Channel(latents, assign)


def _centres(values: Array, count: int, rng: np.random.Generator) -> Array:
    """Return the best of several runs of k-means. SciPy's spares a second of loading scikit-learn."""
    from scipy.cluster.vq import ClusterError, kmeans2

    distinct = np.unique(values)
    if len(distinct) <= count:
        return distinct
    fits = [np.quantile(distinct, (np.arange(count) + 0.5) / count)]  # stands if every run empties a cluster
    for _ in range(RESTARTS):
        with suppress(ClusterError):
            fits.append(kmeans2(values, count, ITERATIONS, minit="++", missing="raise", seed=rng)[0])
    return np.sort(min(fits, key=lambda centres: np.square(values[:, None] - centres).min(axis=1).sum()))
