"""A model that chooses among the legal moves: its exact posterior, and the likeliest move at each step."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np

from pipeline.core.arrays import Array
from pipeline.strategy.models import StrategyModel
from pipeline.strategy.problem import Move, Problem
from pipeline.strategy.prompts import Prompt

Lines = tuple[str, ...]


class StepPolicy(StrategyModel):
    """A subclass writes `log_router` and `log_policy`. The wording of a prompt is ignored."""

    sampling = "legal"

    def __init__(self, latents: int) -> None:
        self.latents = latents
        self._route, self._posterior = cache(self.log_router), cache(self._infer)
        self._solution = cache(self._follow)

    @abstractmethod
    def log_router(self, problem: Problem) -> Array:
        """Return log p(latent | problem)."""

    @abstractmethod
    def log_policy(self, problem: Problem, written: Lines, moves: Sequence[Move]) -> Array:
        """Return log p(move | latent) as (moves, latents), after the lines that are `written`."""

    def router(self, prompt: Prompt, rng: np.random.Generator) -> Array:
        return np.exp(self._route(prompt.problem))

    def posterior(self, prompt: Prompt, trace: str, rng: np.random.Generator) -> Array:
        return self._posterior(prompt.problem, trace)

    def generate(self, prompt: Prompt, latent: int, rng: np.random.Generator) -> str:
        return self._solution(prompt.problem, latent)

    def _infer(self, problem: Problem, trace: str) -> Array:
        joint = self._route(problem) + sum(
            self.log_policy(problem, written, moves)[at] for written, moves, at in choices(problem, trace)
        )
        return np.exp(joint - np.logaddexp.reduce(joint))

    def _follow(self, problem: Problem, latent: int) -> str:
        written: list[str] = []

        def choose(moves: Sequence[Move]) -> Move:
            scores = self.log_policy(problem, tuple(written), moves)[:, latent] if moves[1:] else [0]
            best = moves[int(np.argmax(scores))]
            written.append(best.line)
            return best

        return problem.solve(choose)


def choices(problem: Problem, trace: str) -> Iterator[tuple[Lines, list[Move], int]]:
    """Yield, at each step with a choice, the lines so far, the legal moves and the index of the one taken."""
    written: Lines = ()
    for moves, taken in problem.replay(trace):
        if len(moves) > 1:
            yield written, moves, taken
        written += (moves[taken].line,)
