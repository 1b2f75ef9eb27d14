"""How to read a pair of files. These are options of the file world; conf/world/file.yaml explains each."""

from dataclasses import dataclass
from typing import Any, Literal

from pipeline.core.options import Count

Columns = list[str | int] | str | int  # names, patterns such as z*, or positions from 0
Names = list[str] | str

ANNOTATIONS = ("groups", "test_rows", "nuisance")  # the options that name columns which are never factors
AS_FACTORS = "If this file holds the factors of another, write: score LATENTS --factors FACTORS"


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    path: str
    factors: str | None = None

    latent_key: str | None = None
    factor_key: str | None = None
    observation_key: str | None = None
    view_key: str | None = None
    latent_columns: Columns | None = None
    factor_columns: Columns | None = None
    latent_indices: Columns | None = None
    latent_count: Count | None = None
    id_column: Names | None = None
    groups: str | Literal[False] | None = None
    test_rows: str | None = None
    nuisance: Names | None = None

    join: bool | None = None
    transpose: Literal["latents", "factors", "both", "neither"] | None = None
    decimal: Literal["point", "comma"] | None = None
    split_on_spaces: bool | None = None

    factor_names: list[str] | None = None
    categorical: Columns | None = None
    discrete: Columns | None = None
    continuous: Columns | None = None

    missing_labels: list[str] | None = None
    drop_missing: bool = False
    drop_collapsed: bool = False

    def transposes(self, role: Literal["latents", "factors"]) -> bool:
        return self.transpose in (role, "both")

    def annotations(self) -> list[str]:
        """Return the names that world.groups, world.test_rows and world.nuisance give."""
        return [name for option in ANNOTATIONS for name in listed(getattr(self, option))]


def listed(columns: Columns | Names | None) -> list[Any]:
    return [] if columns is None or columns is False else columns if isinstance(columns, list) else [columns]
