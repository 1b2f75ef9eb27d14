"""What is read from a single cell. It needs no pandas, so a command that scores one cell starts sooner."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from pipeline.core import InputError, Note
from pipeline.results.files import read_csv
from pipeline.scoring.report import ScoreRow

QUANTILES = ("q05", "q25", "q50", "q75", "q95")
BEST_LATENTS_KEY = (
    "Each latent is chosen on some rows and scored on the others, by a correlation from 0 (chance) to 1: "
    "Spearman's for numbers, and Matthews' for classes and concepts. “Unconfirmed” could be chance."
)


@dataclass(frozen=True)
class BestLatent:
    """The latent that best holds a factor, or one class of it."""

    name: str
    latent: str
    value: float | None
    runner_up: str
    runner_up_value: float | None
    reason: str  # why there is no value, or why it may be chance
    precision: float | None  # of a class or concept
    recall: float | None
    rows: str  # held out; of a class, its members among them
    ordered: bool
    profile: dict[str, list[float]]  # the latent's `QUANTILES` at each level of the factor


def best_latents(cell_folder: Path) -> list[BestLatent]:
    """Read which latent holds what. The list is empty if the cell does not say."""
    try:
        profiles: dict[tuple[str, str], dict[str, list[float]]] = {}
        for row in _records(cell_folder / "best_latents_profiles.csv"):
            levels = profiles.setdefault((row["factor"], row["class"]), {})
            levels[row["level"]] = [float(row[quantile]) for quantile in QUANTILES]
        return [
            BestLatent(
                ": ".join(filter(None, (row["factor"], row["class"]))),
                row["latent"],
                _number(row["value"]),
                row["runner_up"],
                _number(row["runner_up_value"]),
                row["reason"],
                _number(row.get("precision")),
                _number(row.get("recall")),
                row["rows"],
                row["measure"] == "spearman",
                profiles.get((row["factor"], row["class"]), {}),
            )
            for row in _records(cell_folder / "best_latents.csv")
        ]
    except (ValueError, KeyError) as error:
        raise InputError(f"A table in {cell_folder} is damaged. Repeat the command that made it.") from error


def factor_names(cell_folder: Path) -> list[str]:
    """Read the sorted names of the factors that a cell was scored against, if it says."""
    return sorted({row.get("factor", "") for row in _records(cell_folder / "best_latents.csv")})


def _number(text: str | None) -> float | None:
    return float(text) if text else None


def _records(path: Path) -> list[dict[str, str]]:
    header, *lines = read_csv(path) if path.exists() else [[]]
    return [dict(zip(header, line, strict=False)) for line in lines]


def with_interval(row: ScoreRow, rows: Mapping[str, ScoreRow]) -> ScoreRow:
    """Fill in the interval of a score whose metric gives it as the slice SCORE/all."""
    whole = rows.get(f"{row.score}/all")
    return replace(row, low=whole.low, high=whole.high) if whole and row.low is None else row


def concerning(notes: Iterable[Note], scores: Collection[str]) -> list[Note]:
    """Return the notes that concern any of these scores."""
    return [note for note in notes if not note.scores or any(score in scores for score in note.scores)]
