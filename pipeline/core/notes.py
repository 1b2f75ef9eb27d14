"""The one way to tell the user something that is not a score or an error."""

from collections.abc import Iterable
from typing import Any, Literal, Self

Level = Literal["info", "warning"]


class Note(str):
    """A sentence shown beside the scores. Programs read its `code`, never its words.

    Example:
        Note("constant_factor", "The factor 'size' is constant, so it is not scored.")

    Attributes:
        code: what kind of note it is, in snake case. Reports group notes by it.
        level: "info" says how to read the scores, and "warning" says that they may mislead.
        scores: the scores that it concerns, or none if it concerns them all.
    """

    code: str
    level: Level
    scores: tuple[str, ...]

    def __new__(cls, code: str, message: str, level: Level = "info", scores: Iterable[str] = ()) -> Self:
        note = super().__new__(cls, message)
        note.code, note.level, note.scores = code, level, tuple(scores)
        return note

    def __getnewargs__(self) -> tuple[str, str]:  # type: ignore[override]
        return self.code, self.message

    @property
    def message(self) -> str:
        return str.__str__(self)

    def as_dict(self) -> dict[str, Any]:
        """Return its fields as plain values. `Note(**fields)` makes it again."""
        return {"code": self.code, "message": self.message, "level": self.level, "scores": list(self.scores)}
