"""A language model as a strategy model: its posterior by Bayes' rule, and its solutions by sampling."""

from abc import abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import groupby
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from pipeline.core.arrays import Array
from pipeline.strategy.language.causal import Batch, CausalModel, Memory
from pipeline.strategy.language.tokenisers import Tokeniser, Tokens
from pipeline.strategy.models import BatchStrategyModel
from pipeline.strategy.problem import SEPARATOR, Problem
from pipeline.strategy.prompts import Prompt, pick

Item = TypeVar("Item")
Forced = tuple[Prompt, int]  # a prompt and a latent

ROWS_PER_PASS = 32
SPARE_TOKENS = 32  # a free solution is cut off this far beyond twice the longest strategy's


class LanguagePolicy(BatchStrategyModel):
    """A subclass writes `routers`, and gives the latent to the network by `prompt_tokens` or `steering`."""

    steering: Tensor | None = None  # (latents, steering width)

    def __init__(
        self,
        network: CausalModel,
        tokeniser: Tokeniser,
        sampling: str,
        device: str,
        settings: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self.network, self.tokeniser, self.sampling = network, tokeniser, sampling
        self.device, self.settings = device, settings
        self._posteriors: dict[tuple[str, str], Array] = {}  # by question and trace, which often repeat

    @abstractmethod
    def prompt_tokens(self, prompt: Prompt, latent: int) -> Tokens:
        """Return what the network reads before it writes under this latent."""

    def posteriors(self, solved: Sequence[tuple[Prompt, str]], rng: np.random.Generator) -> Sequence[Array]:
        new = {(prompt.text, trace): prompt for prompt, trace in solved}
        new = {key: prompt for key, prompt in new.items() if key not in self._posteriors}
        rows = [
            ((prompt, latent), self.tokeniser.solution(trace))
            for (_, trace), prompt in new.items()
            for latent in range(self.latents)
        ]
        with self.settings():
            surprisals = [self.network.surprisal(*self._inputs(part))[0].sum(1) for part in passes(rows)]
        likelihoods = -np.reshape(
            [value for part in surprisals for value in part.tolist()], (-1, self.latents)
        )
        for key, router, likelihood in zip(new, self.routers([*new.values()], rng), likelihoods, strict=True):
            with np.errstate(divide="ignore"):
                joint = np.log(router) + likelihood
            self._posteriors[key] = np.exp(joint - np.logaddexp.reduce(joint))
        return [self._posteriors[prompt.text, trace] for prompt, trace in solved]

    def solutions(self, forced: Sequence[Forced], rng: np.random.Generator) -> Sequence[str]:
        write = self._write_freely if self.sampling == "free" else self._write_legally
        lengths = [len(self.prompt_tokens(*request)) for request in forced]
        texts: dict[int, str] = {}
        # Prompts of one length need no padding between them and what is written.
        for _, places in groupby(np.argsort(lengths, kind="stable").tolist(), key=lengths.__getitem__):
            for part in passes(list(places)):
                with self.settings():
                    texts.update(zip(part, write([forced[place] for place in part], rng), strict=True))
        return [texts[place] for place in range(len(forced))]

    def _inputs(self, rows: Sequence[tuple[Forced, Tokens]]) -> tuple[Batch, Tensor | None]:
        """Return the batch and the steering of requests, each with the tokens that follow its prompt."""
        batch = Batch.of([(self.prompt_tokens(*request), tokens) for request, tokens in rows], self.device)
        return batch, None if self.steering is None else self.steering[[latent for (_, latent), _ in rows]]

    def _write_freely(self, forced: Sequence[Forced], rng: np.random.Generator) -> list[str]:
        (tokens, starts, _), steering = self._inputs([(request, []) for request in forced])
        limits = np.array([self._token_limit(prompt.problem, tokens.shape[1]) for prompt, _ in forced])
        written: list[Tokens] = [[] for _ in forced]
        going, memory = np.ones(len(forced), dtype=bool), Memory()
        while going.any():
            logits, _ = self.network(tokens, starts, steering, 1, memory)
            drawn = pick(logits[:, 0].double().softmax(1).cpu().numpy(), rng)
            going &= ~np.isin(drawn, self.tokeniser.ends)
            for row in np.flatnonzero(going):
                written[row].append(int(drawn[row]))
            going &= [len(tokens) for tokens in written] < limits
            tokens = torch.as_tensor(drawn[:, None], device=self.device)
        return [self.tokeniser.text(tokens) for tokens in written]

    def _token_limit(self, problem: Problem, prompt_length: int) -> int:
        longest = max(len(self.tokeniser.solution(trace)) for trace in problem.traces.values())
        return min(2 * longest + SPARE_TOKENS, self.tokeniser.context - prompt_length)

    def _write_legally(self, forced: Sequence[Forced], rng: np.random.Generator) -> list[str]:
        walks = [_legal_walk(prompt.problem, self.tokeniser, rng) for prompt, _ in forced]
        texts: dict[int, str] = {}
        replies: dict[int, Tensor | None] = dict.fromkeys(range(len(forced)))
        while replies:
            waiting: dict[int, Tokens] = {}
            for row, logits in replies.items():
                try:
                    waiting[row] = walks[row].send(logits)  # type: ignore[arg-type]
                except StopIteration as finished:
                    texts[row] = finished.value
            rows = [(forced[row], tokens) for row, tokens in waiting.items()]
            replies = dict(zip(waiting, self._next_logits(rows), strict=True)) if rows else {}
        return [texts[row] for row in range(len(forced))]

    def _next_logits(self, rows: Sequence[tuple[Forced, Tokens]]) -> Tensor:
        (tokens, starts, stops), steering = self._inputs(rows)
        shortest = int(stops.min())
        logits, _ = self.network(tokens, starts, steering, tokens.shape[1] - shortest + 1)
        return logits[torch.arange(len(rows)), stops - shortest]


def _legal_walk(
    problem: Problem, tokeniser: Tokeniser, rng: np.random.Generator
) -> Generator[Tokens, Tensor, str]:
    """Return a trace of legal moves. Wherever their tokens part, yield the tokens so far and be sent logits.

    The model is asked only at those forks, so the arithmetic within a move has no say in which is chosen.
    """
    state, lines = problem.start, list[str]()
    while moves := problem.moves(state):
        options = [(tokeniser.tokens(SEPARATOR.join([*lines, move.line, ""])), move) for move in moves]
        for place in range(max(len(tokens) for tokens, _ in options)):
            following = sorted({tokens[place] for tokens, _ in options if place < len(tokens)})
            if len(following) > 1:
                logits = yield max((tokens[:place] for tokens, _ in options), key=len)
                chosen = following[pick(logits[following].double().softmax(0).cpu().numpy(), rng)]
                options = [
                    (tokens, move) for tokens, move in options if tokens[place : place + 1] == [chosen]
                ]
        _, move = options[rng.integers(len(options))]  # several are left if their tokens are the same
        state = move.state
        lines.append(move.line)
    return problem.written(lines, state)


def passes(items: Sequence[Item]) -> Iterator[Sequence[Item]]:
    """Yield as many items at a time as the network reads in one pass."""
    return (items[start : start + ROWS_PER_PASS] for start in range(0, len(items), ROWS_PER_PASS))
