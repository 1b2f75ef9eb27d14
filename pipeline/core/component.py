"""What worlds and encoders have in common."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar


class Component:
    """A part of a config. A subclass's parameters are its options, checked against their annotations."""

    # The options that name a "run", a "replicate" or a "step" of training, such as {"step": "checkpoint"}.
    roles: ClassVar[Mapping[str, str]] = {}
    # The options that no fit depends on. Cells that differ only in these share one stored fit.
    scoring_options: ClassVar[frozenset[str]] = frozenset()

    def input_files(self) -> Sequence[Path]:
        """Return the files whose contents decide the scores. A change in one makes stored results stale."""
        return ()
