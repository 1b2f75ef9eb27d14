"""A mixture of step policies, fitted by EM to problems and trace text.

It knows which moves are legal, and never sees a label or calls a strategy's rule.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.threads import serial_maths
from pipeline.strategy.problem import Move, Problem
from pipeline.strategy.step_policy import Lines, StepPolicy, choices
from pipeline.strategy.task import Demonstrations

FEATURES = ("position", "span", "gain")
ROUNDS = 25
OPTIMISER_STEPS = 10  # in each round
PENALTY = 0.005
PSEUDOCOUNT = 0.5
START_SPREAD = 2.0

Menu = tuple[tuple[int, ...], ...]  # for each feature, the dense rank of each legal move
Route = tuple[str, int]  # a family and a size


@dataclass(frozen=True, eq=False)
class Mixture:
    weights: Array  # (latents, FEATURES)
    routes: Mapping[Route, Array]

    def route(self, problem: Problem) -> Array:
        """Return p(latent | family, size). Sizes beyond those of training are routed as the largest."""
        largest = max((size for family, size in self.routes if family == problem.family), default=0)
        uniform = np.full(len(self.weights), 1 / len(self.weights))
        return self.routes.get((problem.family, min(problem.size, largest)), uniform)


class Policies(StepPolicy):
    """Each family's mixture, which may be the same one for all."""

    stores_outputs = False

    def __init__(self, latents: int, mixtures: Mapping[str, Mixture]) -> None:
        super().__init__(latents)
        self.mixtures = mixtures

    def log_router(self, problem: Problem) -> Array:
        return np.log(self.mixtures[problem.family].route(problem))

    def log_policy(self, problem: Problem, written: Lines, moves: Sequence[Move]) -> Array:
        scores = _features(_menu(moves)) @ self.mixtures[problem.family].weights.T
        return scores - np.logaddexp.reduce(scores)


def fit_mixture(
    demonstrations: Demonstrations, latents: int, restarts: int, rng: np.random.Generator
) -> Mixture:
    """Return the run of EM with the highest training likelihood."""
    corpus = _Corpus(demonstrations)
    starts = rng.normal(0, START_SPREAD, (restarts, latents, len(FEATURES)))
    with serial_maths():
        runs = [corpus.run_em(start) for start in starts]
    best = max(runs, key=lambda run: run.likelihood)
    return Mixture(best.weights, dict(zip(corpus.routes, best.router, strict=True)))


class _Run(NamedTuple):
    likelihood: float
    weights: Array
    router: Array


class _Corpus:
    """The traces as counts over the moves of the distinct menus, which are far fewer than the steps."""

    def __init__(self, demonstrations: Demonstrations) -> None:
        from scipy.sparse import csr_array

        traces = [
            ((problem.family, problem.size), [(_menu(moves), at) for _, moves, at in choices(problem, trace)])
            for problem, trace in demonstrations
        ]
        self.routes = sorted({route for route, _ in traces})
        self.route = np.array([self.routes.index(route) for route, _ in traces])
        menus = list(dict.fromkeys(menu for _, steps in traces for menu, _ in steps))
        self.lengths = np.array([len(menu[0]) for menu in menus], dtype=int)
        self.starts = self.lengths.cumsum() - self.lengths
        self.features = np.concatenate([np.empty((0, len(FEATURES))), *map(_features, menus)])
        start = dict(zip(menus, self.starts, strict=True))
        taken = [
            (row, start[menu] + chosen) for row, (_, steps) in enumerate(traces) for menu, chosen in steps
        ]
        cells = np.array(taken, dtype=int).reshape(-1, 2).T
        self.counts = csr_array((np.ones(len(taken)), tuple(cells)), shape=(len(traces), len(self.features)))

    def run_em(self, weights: Array) -> _Run:
        router = np.full((len(self.routes), len(weights)), 1 / len(weights))
        for _ in range(ROUNDS):
            posterior, _ = self._expect(weights, router)
            router = np.full_like(router, PSEUDOCOUNT)
            np.add.at(router, self.route, posterior)
            router /= router.sum(axis=1, keepdims=True)
            weights = self._maximise(weights, self.counts.T @ posterior)
        return _Run(self._expect(weights, router)[1], weights, router)

    def _expect(self, weights: Array, router: Array) -> tuple[Array, float]:
        joint = np.log(router)[self.route] + self.counts @ self._log_policy(weights)
        evidence = np.logaddexp.reduce(joint, axis=1, keepdims=True)
        return np.exp(joint - evidence), evidence.sum()

    def _maximise(self, weights: Array, taken: Array) -> Array:
        """Return better weights, given how often each latent is expected to have made each move."""
        from scipy.optimize import minimize

        offered = self._per_menu(np.add, taken)

        def loss(flat: Array) -> tuple[float, Array]:
            log_policy = self._log_policy(flat.reshape(weights.shape))
            gradient = (offered * np.exp(log_policy) - taken).T @ self.features
            value = PENALTY * flat @ flat - np.vdot(taken, log_policy)
            return float(value), 2 * PENALTY * flat + gradient.ravel()

        best = minimize(
            loss, weights.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": OPTIMISER_STEPS}
        )
        return best.x.reshape(weights.shape)

    def _log_policy(self, weights: Array) -> Array:
        scores = self.features @ weights.T
        scores -= self._per_menu(np.maximum, scores)
        return scores - np.log(self._per_menu(np.add, np.exp(scores)))

    def _per_menu(self, operation: np.ufunc, values: Array) -> Array:
        """Reduce the rows of each menu, and repeat the result for each of its moves."""
        return operation.reduceat(values, self.starts).repeat(self.lengths, axis=0)


def _menu(moves: Sequence[Move]) -> Menu:
    columns = range(len(moves)), [move.span for move in moves], [move.gain for move in moves]
    return tuple(tuple(map(sorted(set(column)).index, column)) for column in columns)


@lru_cache(maxsize=4096)
def _features(menu: Menu) -> Array:
    """Return the ranks scaled to [0, 1], as (moves, FEATURES)."""
    ranks = np.array(menu).T
    return ranks / np.maximum(1, ranks.max(axis=0))
