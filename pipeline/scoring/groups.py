"""Decides which rows belong together, and says so."""

from dataclasses import replace

import numpy as np

from pipeline.core import Note, Representation
from pipeline.core.splits import as_groups, divided_groups
from pipeline.scoring.copies import copy_groups


def with_groups(data: Representation, *, infer: bool) -> Representation:
    """Return the data with its groups: those given, or if `infer`, those of a compound id or of copies."""
    implied, data = data.implied_groups, replace(data, implied_groups=None)
    if data.code is None or data.simulator or data.groups is not None or not infer:
        return data
    rows = data.code.shape[0]
    if implied is not None and 1 < len(set(np.asarray(implied).tolist())) < rows:
        groups = as_groups(implied, rows)
        note = Note("id_groups", "Rows with the same leading id are one group, which is never split.")
    elif (copies := copy_groups(data.code, data.factors)) is not None:
        groups = copies
        note = Note("copy_groups", "Many rows are copies. Copies of a row are one group, never split.")
    else:
        return data
    if data.test_rows is not None and divided_groups(groups, data.test_rows):
        message = "Some test rows share their leading id with training rows, or are copies of them."
        note = Note("divided_groups", f"{message} A predictor may recall those.", "warning")
    return replace(data, groups=groups, notes=(*data.notes, note))
