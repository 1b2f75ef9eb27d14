"""Puts another model's file on the rows of this one, so that the two models can be compared."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pipeline.core import Data, Factors, InputError, Kind, Note
from pipeline.core.rows import chosen_rows
from pipeline.files.dataset import Dataset
from pipeline.files.ids import pair_rows


def on_same_rows(own: Dataset, peer: Dataset, join: bool | None) -> Data:
    """Return our data with the peer's latents, observations and dictionary. Ids join them, or else order.

    Raises InputError, naming the peer, if it lacks a row, or its factors or directions' width differ.
    """
    ours, theirs = own.data, peer.data
    try:
        pairing = pair_rows(own.labels, peer.labels, join)
        if pairing.unmatched:
            raise InputError(pairing.unmatched)
        rows = pairing.positions
        if ours.factors and theirs.factors and not _agree(ours.factors, theirs.factors.take(rows)):
            raise InputError("Their factors differ. Save the rows in one order, or with ids.")
    except InputError as error:
        raise InputError(
            f"The peer {theirs.source} does not have the rows of {ours.source}. {error}"
        ) from error
    widths = [data.dictionary.shape[1] for data in (theirs, ours) if data.dictionary is not None]
    if len(set(widths)) > 1:
        raise InputError(
            f"The directions in {theirs.source} have width {widths[0]}, "
            f"but those in {ours.source} have {widths[1]}."
        )
    latents, streamed, notes = theirs.latents, [theirs.observations, theirs.views], list[Note]()
    if not np.array_equal(rows, np.arange(peer.labels.rows)):
        latents = latents and latents.take(rows)
        streamed = [None if array is None else chosen_rows(array, rows) for array in streamed]
        message = f"The rows of {theirs.source} were joined to those of {ours.source} by their ids."
        notes.append(Note("peer_joined", message))
    return replace(
        ours,
        latents=latents,
        observations=streamed[0],
        views=streamed[1],
        dictionary=theirs.dictionary,
        source=theirs.source,
        notes=tuple(notes),
    )


def _agree(ours: Factors, theirs: Factors) -> bool:
    """Whether the factors of the same name are equal or, if no name is shared, those in the same place."""
    shared = [(j, theirs.names.index(name)) for j, name in enumerate(ours.names) if name in theirs.names]
    for j, k in shared or [(j, j) for j in range(min(len(ours.names), len(theirs.names)))]:
        left, right = ours.values[:, j], theirs.values[:, k]
        # A file with more rows may number more classes.
        if Kind.CATEGORICAL in (ours.kinds[j], theirs.kinds[k]):
            left, right = pd.factorize(left)[0], pd.factorize(right)[0]
        if not np.allclose(left, right, rtol=1e-6, atol=0):  # one file may hold them as float32
            return False
    return True
