"""Everything that a world and an encoder, or a user's arrays, offer to the metrics."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cache, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.data import Data
from pipeline.core.errors import InputError
from pipeline.core.factors import Factors
from pipeline.core.latents import Latents
from pipeline.core.notes import Note
from pipeline.core.rows import Rows, chosen_rows
from pipeline.core.splits import as_groups, as_test_rows, check_whole_groups

if TYPE_CHECKING:
    from pipeline.core.metric import Table

TRANSPOSED_RATIO = 10  # so many times more columns than rows suggests (columns, rows)
ROW_ROLES = ("groups", "implied_groups", "test_rows", "nuisance")
FROM_DATA = (*ROW_ROLES, "dictionary", "true_dictionary", "source", "facts", "focus")


class Need(Enum):
    """What a metric may need: the field of `Representation` that holds it, and the reason to skip."""

    LATENTS = "code", "needs continuous latents, and there are none"
    FACTORS = "factors", "needs ground-truth factors, and there are none"
    SIMULATOR = "simulator", "needs a world that can set a factor and encode again; stored rows cannot"
    DECODER = "decode", "needs an encoder with a decoder"
    ENSEMBLE = "peers", "needs several models of the same rows"
    NUISANCE = "nuisance", "needs a nuisance, such as a batch, and none is named"
    DICTIONARY = "dictionary", "needs a dictionary of directions, and there is none"
    STRATEGIES = "records", "needs strategy records, and this world has no strategies"

    def __init__(self, holder: str, reason: str) -> None:
        self.holder = holder
        self.reason = reason


@dataclass(frozen=True)
class Simulator:
    """Fresh rows on demand. To intervene, draw factors, overwrite a column, then encode."""

    sample: Callable[[int, np.random.Generator], Array]  # (rows, factors), the caller's to change
    encode: Callable[[Array, np.random.Generator], Array]  # factor values to latents


@dataclass(frozen=True, eq=False)
class Representation:
    """The latents and factors of some rows, and whatever else their world and encoder can offer.

    Build it with `Representation.of`. A metric is skipped if a field that it needs is None.
    """

    code: Latents | None = None
    factors: Factors | None = None
    groups: Array | None = None  # a number for each row; None if the rows are independent
    implied_groups: Any = None  # labels from a compound id; scoring makes them `groups`, or drops them
    test_rows: Array | None = None  # true for the rows that nothing may be learned or chosen on
    nuisance: Factors | None = None  # what the latents should not hold
    dictionary: Array | None = None  # (directions, width)
    true_dictionary: Array | None = None
    simulator: Simulator | None = None
    inputs: Rows | None = None  # what the encoder read, row for row
    decode: Callable[[Array], Array] | None = None  # latents to rows like `inputs`
    # Returns other models of the same rows: `count` fresh fits in a sampled world, else all those given.
    peers: Callable[[int], Sequence["Representation"]] | None = None
    records: Callable[[], Any] | None = None  # builds the strategy records, which is costly
    source: str = ""  # the file that it came from, or the name of a peer
    facts: Mapping[str, float] = field(default_factory=dict)  # logged beside the parameters
    focus: str | None = None  # a factor whose own scores are shown beside the means
    notes: tuple[Note, ...] = ()
    artifacts: Mapping[str, "Table | str | bytes"] = field(default_factory=dict)  # str: Markdown; bytes: PNG
    curves: Mapping[str, Mapping[int, float]] = field(default_factory=dict)  # a loss term, then the step

    @classmethod
    def of(cls, latents: Any, factors: Any = None, **extras: Any) -> "Representation":
        """Check that the rows pair up, and leave out constant factors. `extras` are the other fields."""
        code = Latents.of(latents)
        if factors is not None and not isinstance(factors, Factors):
            factors = Factors.of(factors)
        if factors is not None:
            _check_paired(code.shape, factors.values.shape)
        if code.shape[0] < 2:
            raise InputError("There is only one row; scoring needs at least two.")
        notes = list(extras.pop("notes", ()))
        factors, constant = (None, ()) if factors is None else factors.varying()
        notes += [
            Note("constant_factor", f"The factor '{name}' is constant, so it is not scored.")
            for name in constant
        ]
        if constant:
            extras["simulator"] = None  # it would still draw the dropped columns
        for name, checked in (("groups", as_groups), ("test_rows", as_test_rows)):
            if extras.get(name) is not None:
                extras[name] = checked(extras[name], code.shape[0])
        check_whole_groups(extras.get("groups"), extras.get("test_rows"))
        if (nuisance := extras.get("nuisance")) and len(nuisance.values) != code.shape[0]:
            raise InputError(
                f"The latents have {code.shape[0]} rows but the nuisance {len(nuisance.values)}."
            )
        return cls(code, factors, notes=tuple(notes), **extras)

    @classmethod
    def of_data(cls, data: Data, latents: Latents | None, **extras: Any) -> "Representation":
        """Return the data's rows under these latents. `extras` are the fields that the model adds."""
        extras |= {name: getattr(data, name) for name in FROM_DATA}
        extras["notes"] = (*data.notes, *extras.get("notes", ()))
        made = cls(**extras) if latents is None else cls.of(latents, data.factors, **extras)
        if data.records is None or made.records is not None:
            return made
        return replace(made, records=cache(partial(data.records, made)))

    def provides(self, need: Need) -> bool:
        return getattr(self, need.holder) is not None

    def take(self, rows: Array) -> "Representation":
        """The rows with these numbers, of the latents, the factors, the inputs and the peers alike."""
        peers = self.peers
        return replace(
            self,
            code=self.code and self.code.take(rows),
            factors=self.factors and self.factors.take(rows),
            inputs=None if self.inputs is None else chosen_rows(self.inputs, rows),
            groups=None if self.groups is None else self.groups[rows],
            test_rows=None if self.test_rows is None else self.test_rows[rows],
            nuisance=self.nuisance and self.nuisance.take(rows),
            peers=peers and (lambda count: [peer.take(rows) for peer in peers(count)]),
        )


def _check_paired(latents: tuple[int, ...], factors: tuple[int, ...]) -> None:
    if latents[1] == factors[1] > TRANSPOSED_RATIO * max(latents[0], factors[0]):
        raise InputError(
            f"The latents have shape {latents} and the factors {factors}, so both look transposed: "
            "pass latents.T and factors.T."
        )
    if latents[0] == factors[0]:
        return
    message = f"The latents have {latents[0]} rows but the factors have {factors[0]}."
    if latents[1] == factors[0]:
        message += f" The latents, of shape {latents}, look transposed: pass latents.T."
    elif factors[1] == latents[0]:
        message += f" The factors, of shape {factors}, look transposed: pass factors.T."
    raise InputError(message)
