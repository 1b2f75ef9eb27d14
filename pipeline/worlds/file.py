"""The world of a user's own files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pipeline.core import Encoder, Factors, InputError, Reads, Representation, World


@dataclass(frozen=True)
class File(World):
    """Latents or observations, and their factors, from your own files."""

    path: str
    model: str | None = None

    offers = frozenset({Reads.LATENTS})

    def input_files(self) -> Sequence[Path]:
        return [Path(self.path)]

    def check(self, encoder: Encoder) -> Sequence[str]:
        super().check(encoder)
        self.represent(encoder, 0, 0)
        return [f"Read {self.path}."]

    def represent(self, encoder: Encoder, samples: int, seed: int) -> Representation:
        try:
            with np.load(self.path) as arrays:
                factors = Factors.of(arrays["factors"], arrays.get("factor_names"))
                return Representation.of(arrays["latents"], factors)
        except (OSError, KeyError) as error:
            raise InputError(f"Cannot read {self.path}: {error}") from error
