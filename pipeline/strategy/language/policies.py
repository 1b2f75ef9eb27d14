"""The two ways in which a latent reaches a language model: a steering vector, or a worked example."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pipeline.core.arrays import Array
from pipeline.strategy.language.causal import Batch, SplitModel
from pipeline.strategy.language.tokenisers import Tokens
from pipeline.strategy.language.writing import LanguagePolicy, passes
from pipeline.strategy.prompts import Prompt, Tasks


class SteeredPolicy(LanguagePolicy):
    """Latent k adds the k-th steering vector of a trained model. `common` goes to `LanguagePolicy`."""

    def __init__(self, model: SplitModel, *common: Any) -> None:
        super().__init__(model.network, *common)
        self.latents, self.steering, self._model = len(model.steering), model.steering, model

    def prompt_tokens(self, prompt: Prompt, latent: int) -> Tokens:
        return self.tokeniser.prompt(prompt.text)

    def routers(self, prompts: Sequence[Prompt], rng: np.random.Generator) -> Sequence[Array]:
        routers: list[Array] = []
        with self.settings():
            for part in passes(prompts):
                tokens, starts, _ = Batch.of(
                    [(self.prompt_tokens(prompt, 0), []) for prompt in part], self.device
                )
                _, hidden = self.network(tokens, starts, None, 1)
                routers.extend(self._model.log_router(hidden, starts).exp().cpu().numpy())
        return routers


class ExamplePolicy(LanguagePolicy):
    """Latent k shows a worked example of the k-th strategy, or none if the family lacks that strategy."""

    def __init__(self, tasks: Tasks, *common: Any) -> None:
        super().__init__(*common)
        self.latents, self._tasks = len(tasks.strategies), tasks

    def prompt_tokens(self, prompt: Prompt, latent: int) -> Tokens:
        example = self._tasks.worked_examples(prompt).get(self._tasks.strategies[latent])
        return self.tokeniser.prompt(prompt.text, example)

    def routers(self, prompts: Sequence[Prompt], rng: np.random.Generator) -> Sequence[Array]:
        offered = (np.isin(self._tasks.strategies, prompt.problem.strategies) for prompt in prompts)
        return [row / row.sum() for row in offered]
