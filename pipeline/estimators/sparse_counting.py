"""Entropy and mutual information, in nats, of sparse columns of classes. Rows not stored are in class 0."""

import numpy as np

from pipeline.core.arrays import BLOCK_VALUES, Array
from pipeline.core.sparse_arrays import Sparse, column_blocks, stored_columns
from pipeline.core.threads import thread_map
from pipeline.estimators.counting import share_entropy, table_information, without_rounding

LEAST_CELLS_TO_COMPILE = 2**22  # fewer are counted before numba would have loaded


def sparse_entropy(codes: Sparse) -> Array:
    """The entropy of each column."""
    rows, size = codes.shape[0], _class_count(codes)

    def of_block(block: Sparse) -> Array:
        counts = np.bincount(stored_columns(block) * size + block.data, minlength=block.shape[1] * size)
        counts = counts.reshape(-1, size)
        counts[:, 0] += rows - counts.sum(axis=1)
        return share_entropy(counts / rows)

    return np.concatenate([of_block(block) for _, block in column_blocks(codes, BLOCK_VALUES // size + 1)])


def sparse_information(codes: Sparse, classes: Array, threads: int = 1) -> Array:
    """`mutual_information(codes, classes)` for sparse `codes` and dense `classes`."""
    size, sizes = _class_count(codes), classes.max(axis=0).astype(np.intp) + 1
    work = codes.shape[1] * size * sizes.sum() + codes.nnz * len(sizes)
    if work >= LEAST_CELLS_TO_COMPILE:
        return _compiled_information(codes, size, classes, sizes, threads)
    found, totals = np.empty((codes.shape[1], len(sizes))), [np.bincount(column) for column in classes.T]

    def fill(part: tuple[slice, Sparse]) -> None:
        place, block = part
        lines = stored_columns(block) * size + block.data
        for factor, total in enumerate(totals):
            shape = block.shape[1], size, len(total)
            cells = lines * len(total) + classes[block.indices, factor]
            tables = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
            tables[:, 0] += total - tables.sum(axis=1)
            found[place, factor] = table_information(tables)

    thread_map(fill, column_blocks(codes, BLOCK_VALUES // (size * int(sizes.max())) + 1), threads)
    return found


def _class_count(codes: Sparse) -> int:
    return int(codes.data.max(initial=0)) + 1


def _compiled_information(codes: Sparse, size: int, classes: Array, sizes: Array, threads: int) -> Array:
    from pipeline.estimators.sparse_kernel import move_rows

    rows, found = codes.shape[0], np.zeros((codes.shape[1], len(sizes)))
    # One numbering for the classes of all factors, and a row's side by side, so that a row is one fetch.
    numbered = np.ascontiguousarray(
        classes + (np.cumsum(sizes) - sizes), dtype=np.min_scalar_type(sizes.sum())
    )
    totals, counts = np.bincount(numbered.ravel()).astype(np.uint32), np.arange(1.0, rows + 1)
    gains = np.r_[0.0, np.log1p(counts) + counts * np.log1p(1 / counts)]

    def fill(part: tuple[slice, Sparse]) -> None:
        place, block = part
        table, margin = np.zeros((size, len(totals)), np.uint32), np.zeros(size, np.uint32)
        table[0], margin[0] = totals, rows
        move_rows(block.indptr, block.indices, block.data, numbered, gains, table, margin, found[place])
        found[place] = without_rounding(found[place] / rows)

    thread_map(fill, column_blocks(codes), threads)
    return found
