"""Whether a sparse autoencoder's directions are the true ones, and those of other seeds."""

from functools import cache
from typing import Any

import numpy as np

from pipeline.core import Context, InputError, Need, Result, Score, Table, metric
from pipeline.core.arrays import Array, as_matrix, blocks
from pipeline.estimators.peers import named_peers

NO_TRUTH = "needs the true directions (true_dictionary), and there are none"
NO_PEERS = "needs the dictionary of another model, and no peer has one"
RANDOM = "The same for as many random directions."


@metric(
    scores={
        "dictionary_mcc": Score(
            title="Dictionary MCC", meaning="How close the directions are to the true ones."
        ),
        "dictionary_mcc_random": Score(better=None, title="Dictionary MCC if random", meaning=RANDOM),
        "dictionary_peer_mcc": Score(
            title="Dictionary peer MCC", meaning="How close the directions are to those of the peers."
        ),
        "dictionary_peer_mcc_random": Score(
            better=None, title="Dictionary peer MCC if random", meaning=RANDOM
        ),
    },
    needs=(Need.DICTIONARY,),
    uses_peers=True,
    summary="Whether a dictionary's directions are the true ones, and whether other seeds find them again.",
    blind_spot="Random directions score well above 0, the more so the more there are, so read each score "
    "against its random level. Directions that the larger dictionary has left over do not count.",
    reference="Song et al. 2025; SAELens",
)
def dictionary(ctx: Context) -> Result:
    """Directions are matched one to one, and the score is the mean absolute cosine of the pairs. A direction
    of length 0 has cosine 0. `dictionary_mcc` compares with `true_dictionary`, and `dictionary_peer_mcc` is
    the mean over the peers that have a dictionary.

    The random levels put as many Gaussian directions in the place of the model's. Peers of one size share
    the level of the first.
    """
    source = ctx.data.source or "the scored model"
    directions = _unit_rows(ctx.data.dictionary, f"dictionary of {source}")

    def checked(values: Any, name: str) -> Array:
        other = _unit_rows(values, name)
        if other.shape[1] != directions.shape[1]:
            raise InputError(
                f"The {name} has shape {other.shape}, but the dictionary of {source} {directions.shape}. "
                "Both need one direction in each row, and the same width."
            )
        return other

    @cache
    def random_directions() -> Array:
        return _unit_rows(ctx.rng("dictionary").standard_normal(directions.shape, np.float32), "")

    # A new fit of an encoder has no dictionary of its own, so none is asked for.
    peers = {name: peer for name, peer in named_peers(ctx, 0).items() if peer.dictionary is not None}
    for name, peer in peers.items():  # before any matching, which can take minutes
        checked(peer.dictionary, f"dictionary of {name}")
    scores: dict[str, float] = {}
    if ctx.data.true_dictionary is not None:
        truth = checked(ctx.data.true_dictionary, f"true_dictionary of {source}")
        scores["dictionary_mcc"] = matched_cosine(directions, truth)
        scores["dictionary_mcc_random"] = matched_cosine(random_directions(), truth)
    levels: dict[int, float] = {}
    by_peer = []
    for peer in peers.values():
        other = _unit_rows(peer.dictionary, "")
        if len(other) not in levels:
            levels[len(other)] = matched_cosine(random_directions(), other)
        by_peer.append((matched_cosine(directions, other), levels[len(other)]))
    artifacts = {}
    if peers:
        scores["dictionary_peer_mcc"], scores["dictionary_peer_mcc_random"] = np.mean(
            by_peer, axis=0
        ).tolist()
        columns = ["dictionary_peer_mcc", "random"]
        table = Table(
            np.array(by_peer), list(peers), columns, "Agreement of dictionaries", "peer", "score", None
        )
        artifacts["dictionary_agreement"] = table
    missing = (name for name in dictionary.scores if name not in scores)
    return Result(
        scores,
        skipped={name: NO_PEERS if "peer" in name else NO_TRUTH for name in missing},
        artifacts=artifacts,
    )


def matched_cosine(first: Array, second: Array) -> float:
    """Return the mean absolute cosine of two sets of unit rows, under the best one-to-one matching."""
    from scipy.optimize import linear_sum_assignment

    # SciPy copies nothing if it minimises float64 costs that have no more rows than columns.
    fewer, more = sorted((first, second), key=len)
    costs = np.empty((len(fewer), len(more)))
    for part in blocks(*costs.shape):
        costs[part] = -np.abs(fewer[part] @ more.T)
    return min(abs(float(costs[linear_sum_assignment(costs)].mean())), 1.0)


def _unit_rows(values: Any, name: str) -> Array:
    """Return each row at length 1, in the precision in which it came, or float32 if that is less."""
    matrix = as_matrix(values, name)
    if matrix.dtype.kind not in "biuf" or not np.isfinite(matrix).all():
        raise InputError(f"The {name} must hold only finite numbers.")
    matrix = matrix.astype(np.result_type(matrix.dtype, np.float32))
    lengths = np.linalg.norm(matrix, axis=1, keepdims=True)
    matrix /= np.where(lengths > 0, lengths, 1)
    return matrix
