"""What the user asked to be scored."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Run:
    """One row of the run table: a file, as config values that are taken literally."""

    values: Mapping[str, Any] = field(default_factory=dict)
    peers: Sequence[str] = ()  # the files of the other seeds of its setting, at its step
    setting: str = ""  # one file of each setting is looked at, to choose the default metrics


@dataclass(frozen=True)
class Study:
    """Files that a trainer may still be adding and deleting. A damaged one fails only its own cells."""

    covers: Callable[[str], bool]  # whether a path is one of the study's, even if the file has gone
    pooled: Sequence[str] = ()  # the keys that only describe a run
    absent: Mapping[str, str] = field(default_factory=dict)  # a listed path to the error if it is not stored


@dataclass(frozen=True)
class Command:
    overrides: Sequence[str] = ()  # in Hydra's grammar; a later one for the same key wins
    multirun: bool = False
    config_dirs: Sequence[str] = ()
    config_name: str | None = None
    line: str = ""  # as it was typed, without the values of environment variables
    # The rest is set by `score`.
    runs: Sequence[Run] = (Run(),)  # each is crossed with the overrides
    study: Study | None = None
    title: str = ""  # starts the default name
    sources: Sequence[Any] = ()  # how the files were named, which tells this command from others

    @property
    def names_files(self) -> bool:
        return bool(self.runs[0].values)
