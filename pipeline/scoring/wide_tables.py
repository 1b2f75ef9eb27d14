"""Cuts the tables of a wide code down to the latents that matter."""

from dataclasses import replace

import numpy as np

from pipeline.core import Latents, Table

MOST_LATENTS = 256
LEAST_LATENTS_PER_COLUMN = 2  # the two between which a gap is taken


def strongest_latents(artifact: Table | str, code: Latents | None) -> Table | str:
    """If it has a row for each latent of a wide code, only those with each column's largest entries.

    They keep their order and their own names. Any other artifact is returned as it is.
    """
    if not isinstance(artifact, Table) or code is None or artifact.rows is not code.names or not code.is_wide:
        return artifact
    width, columns = artifact.values.shape
    each = max(LEAST_LATENTS_PER_COLUMN, MOST_LATENTS // columns)
    if each >= width:
        return artifact
    tops = [np.argpartition(-np.abs(column), each)[:each] for column in artifact.values.T]
    kept = np.unique(tops)
    return replace(
        artifact,
        values=artifact.values[kept],
        rows=[code.names[latent] for latent in kept],
        title=f"{artifact.title}, strongest of {width:,} latents",
    )
