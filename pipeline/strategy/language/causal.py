"""What the strategy task needs of a causal language model, and the latent that steers one."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, layer_norm

from pipeline.strategy.language.tokenisers import Tokens

STEERING_SPREAD = 0.1  # at the start; equal vectors would get equal gradients, and stay equal

Memory = dict[Any, Any]


class Batch(NamedTuple):
    """Prompts, each followed by all or part of a solution, padded on the right."""

    tokens: Tensor  # (rows, length)
    starts: Tensor  # (rows,): the length of each prompt
    stops: Tensor  # (rows,): the length of each row before padding

    @classmethod
    def of(cls, pairs: Sequence[tuple[Tokens, Tokens]], device: str) -> "Batch":
        rows = [prompt + solution for prompt, solution in pairs]
        longest = max(map(len, rows))
        columns = (
            [row + [0] * (longest - len(row)) for row in rows],
            [len(prompt) for prompt, _ in pairs],
            [len(row) for row in rows],
        )
        return cls(*(torch.tensor(column, device=device) for column in columns))

    @property
    def in_solution(self) -> Tensor:
        """(rows, length - the shortest prompt): which of the last tokens belong to a solution."""
        places = torch.arange(int(self.starts.min()), self.tokens.shape[1], device=self.tokens.device)
        return (places >= self.starts[:, None]) & (places < self.stops[:, None])


class CausalModel(nn.Module, ABC):
    """A network that predicts the next token. A steering vector changes what it writes."""

    width: int  # of its hidden states
    steering_width: int

    @abstractmethod
    def forward(
        self, tokens: Tensor, starts: Tensor, steering: Tensor | None, last: int, memory: Memory | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return the logits after each of the `last` tokens, and the final hidden state at every token.

        Args:
            tokens: (rows, length).
            starts: (rows,) lengths of the prompts.
            steering: (rows, steering_width) vectors, which act from the last token of the prompt on.
            memory: where the model keeps what it has read, so that the next call takes one new token.
        """

    def surprisal(self, batch: Batch, steering: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return -log p of the tokens that `in_solution` marks, with 0 for others, and the hidden states."""
        logits, hidden = self(batch.tokens[:, :-1], batch.starts, steering, batch.in_solution.shape[1])
        return _surprisal(logits, batch), hidden

    @torch.no_grad()
    def surprisal_under(self, weights: dict[str, Tensor], batch: Batch) -> Tensor:
        """Return the surprisals with these weights in place of its own, which spares a copy of the model."""
        arguments = batch.tokens[:, :-1], batch.starts, None, batch.in_solution.shape[1]
        return _surprisal(torch.func.functional_call(self, weights, arguments)[0], batch)


def _surprisal(logits: Tensor, batch: Batch) -> Tensor:
    targets = batch.tokens[:, -logits.shape[1] :]
    losses = cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction="none")
    return losses.view_as(targets) * batch.in_solution


class SplitModel(nn.Module):
    """One network as a generator g(y | x, z), with a steering vector for each z, and as a router r(z | x)."""

    def __init__(self, network: CausalModel, latents: int) -> None:
        super().__init__()
        self.network = network
        self.steering = nn.Parameter(STEERING_SPREAD * torch.randn(latents, network.steering_width))
        self.router = nn.Linear(network.width, latents, bias=False)
        nn.init.zeros_(self.router.weight)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Return log r as (rows, latents), and each token's surprisal as (rows, latents, tokens)."""
        rows, latents = len(batch.tokens), len(self.steering)
        under_each = Batch(*(column.repeat_interleave(latents, dim=0) for column in batch))
        surprisal, hidden = self.network.surprisal(under_each, self.steering.repeat(rows, 1))
        return self.log_router(hidden[::latents], batch.starts), surprisal.unflatten(0, (rows, latents))

    def log_router(self, hidden: Tensor, starts: Tensor) -> Tensor:
        """Return log r(z | x), read at the last token that no steering has reached."""
        state = hidden[torch.arange(len(hidden)), starts - 2]
        return (self.router(layer_norm(state, state.shape[1:])) / self.network.width**0.5).log_softmax(1)
