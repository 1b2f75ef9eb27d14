"""A network that chooses among the legal moves under each latent. Importing this loads PyTorch."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from pipeline.core import InputError
from pipeline.core.arrays import Array
from pipeline.core.model import Curves
from pipeline.strategy.move_text import feature_count, move_features, prompt_features
from pipeline.strategy.problem import Move, Problem
from pipeline.strategy.step_policy import Lines, StepPolicy, choices
from pipeline.strategy.task import Demonstrations


class StepNetwork(nn.Module):
    """A GRU reads the list of moves in both directions, and gives each move a logit for each latent."""

    def __init__(self, families: int, latents: int, width: int) -> None:
        super().__init__()
        self.embed = nn.Linear(feature_count(families), width)
        self.onward, self.back = (nn.GRU(width, width, batch_first=True) for _ in range(2))
        self.head = nn.Sequential(nn.Linear(3 * width, 2 * width), nn.ReLU(), nn.Linear(2 * width, latents))
        self.router = nn.Linear(2 * families, latents)
        nn.init.zeros_(self.router.weight)
        nn.init.zeros_(self.router.bias)

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        """Map (choices, moves, features), padded past `lengths`, to log p: (choices, moves, latents)."""
        moves = self.embed(features).relu()
        places = torch.arange(features.shape[1], device=features.device)
        padding = places >= lengths[:, None]
        # Each list is reversed within its own length, so that no padding is read before a move.
        mirror = torch.where(padding, places, lengths[:, None] - 1 - places)[..., None].expand_as(moves)
        context = [moves, self.onward(moves)[0], self.back(moves.gather(1, mirror))[0].gather(1, mirror)]
        return self.head(torch.cat(context, dim=2)).masked_fill(padding[..., None], -math.inf).log_softmax(1)


class Choices:
    """Every step of the demonstrations at which there was more than one move, as tensors."""

    def __init__(self, demonstrations: Demonstrations, families: Sequence[str], device: str) -> None:
        prompts, features, taken, owners = [], [], [], []
        for owner, (problem, trace) in enumerate(demonstrations):
            prompts.append(prompt_features(problem, families))
            for written, moves, chosen in choices(problem, trace):
                offered = [move.line for move in moves]
                features.append(torch.from_numpy(move_features(problem, families, written, offered)))
                taken.append(chosen)
                owners.append(owner)
        if not features:
            raise InputError("No training problem offers a choice of moves, so there is nothing to learn.")
        self.prompts = torch.tensor(np.array(prompts), device=device)
        self.features = pad_sequence(features, batch_first=True).to(device)
        self.lengths, self.taken, self.owners = (
            torch.tensor(column, device=device) for column in (list(map(len, features)), taken, owners)
        )

    def terms(self, network: StepNetwork, batch: Array, beta: float, *, routed: bool) -> dict[str, Tensor]:
        """Return the loss on these demonstrations, and the two terms of the ELBO that it combines."""
        traces = torch.as_tensor(np.sort(batch), device=self.owners.device)
        steps = torch.isin(self.owners, traces).nonzero()[:, 0]
        policy = network(self.features[steps], self.lengths[steps])
        taken = policy[torch.arange(len(steps)), self.taken[steps]]
        likelihood = taken.new_zeros(len(traces), taken.shape[1])
        likelihood = likelihood.index_add(0, torch.searchsorted(traces, self.owners[steps]), taken)
        prior = (network.router(self.prompts[traces]) * routed).log_softmax(1)
        joint = prior + likelihood / beta
        with torch.no_grad():
            posterior = joint.log_softmax(1)
            parts = {"reconstruction": -likelihood, "kl": posterior - prior}
            terms = {name: (posterior.exp() * part).sum(1).mean() for name, part in parts.items()}
        return {"loss": -beta * joint.logsumexp(1).mean(), **terms}


class NeuralPolicy(StepPolicy):
    """A trained network as a model."""

    def __init__(
        self,
        network: StepNetwork,
        families: Sequence[str],
        curves: Curves,
        settings: Callable[[], AbstractContextManager[None]],
    ) -> None:
        super().__init__(network.router.out_features)
        self.curves, self._network, self._families, self._settings = curves, network, families, settings
        self._device = network.router.weight.device
        self._policy = cache(self._of_lines)  # the solutions of one problem share their first steps

    def log_router(self, problem: Problem) -> Array:
        features = torch.tensor(prompt_features(problem, self._families), device=self._device)
        with self._settings():
            return self._network.router(features).cpu().double().log_softmax(0).numpy()

    def log_policy(self, problem: Problem, written: Lines, moves: Sequence[Move]) -> Array:
        return self._policy(problem, written, tuple(move.line for move in moves))

    def _of_lines(self, problem: Problem, written: Lines, offered: Lines) -> Array:
        features = torch.tensor(move_features(problem, self._families, written, offered), device=self._device)
        with self._settings():
            policy = self._network(features[None], torch.tensor([len(offered)], device=self._device))
            return policy[0].cpu().double().numpy()
