"""The two stages between a world and the metrics: fit the encoder, and encode the rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from pipeline.core.data import Data, Reads
from pipeline.core.encoder import Encoder, Fit, Store, StoredEncoder
from pipeline.core.representation import Representation
from pipeline.core.seeds import stream

Training = Callable[[Sequence[int], Store], Iterable[Fit]]  # from rising steps to the fit at each


class Cache:
    """Where fits and encodings are kept. This base keeps nothing; the command line has one on disk."""

    def fit(self, encoder: StoredEncoder, data: Data, inputs: Any, member: int, train: Training) -> Fit:
        """Return the encoder's fit to these training inputs, calling `train` only if it is not stored."""
        (fit,) = train([encoder.scored_step()], Store())
        return fit

    def encodings(self, data: Data, member: int) -> Store:
        """Return the store for what the fitted model makes of these rows."""
        return Store()


NO_CACHE = Cache()


def fit(encoder: Encoder[Any, Any], data: Data, seed: int, stored: Cache = NO_CACHE, member: int = 0) -> Any:
    """Return the encoder's model of the data. Member 0 is scored, and the others are its peers."""
    inputs = encoder.training_inputs(data, seed)

    def learned(encoder: StoredEncoder) -> Fit:
        def train(steps: Sequence[int], store: Store) -> Iterable[Fit]:
            base = encoder.starts_from()
            return encoder.resume(
                inputs, stream(seed, "encoder", member), steps, store, learned(base) if base else None
            )

        return stored.fit(encoder, data, inputs, member, train)

    if isinstance(encoder, StoredEncoder):
        return encoder.restore(learned(encoder), inputs)
    return encoder.fit(inputs, stream(seed, "encoder", member))


def encode(
    encoder: Encoder[Any, Any], model: Any, data: Data, seed: int, stored: Cache = NO_CACHE
) -> Representation:
    """Return the data's rows as the model encodes them. Peers are fitted only if a metric asks for them."""

    @cache
    def peer(rows: Data, member: int) -> Representation:
        other = fit(encoder, rows, seed, stored, member)
        made = encoder.represent(other, rows, seed, member, stored.encodings(rows, member))
        return replace(made, source=f"training {member + 1}") if member else made

    representation = encoder.represent(model, data, seed, 0, stored.encodings(data, 0))
    if data.peers:
        given = cache(data.peers)
        return replace(representation, peers=lambda count: [peer(rows, 0) for rows in given()])
    if encoder.reads in (Reads.LATENTS, Reads.TRACES):  # stored latents have no other training
        return representation
    return replace(representation, peers=lambda count: [peer(data, member + 1) for member in range(count)])
