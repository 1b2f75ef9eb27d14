"""The other models that a representation is compared with."""

from collections.abc import Iterable

from pipeline.core import Context, InputError, Need, NotApplicable, Note, Representation


def named_peers(ctx: Context, fits: int) -> dict[str, Representation]:
    """Return the given peers, or else so many new fits of the encoder, each under its file or number."""
    peers = ctx.data.peers(fits) if ctx.data.peers else ()
    names = [peer.source for peer in peers]
    if not all(names) or len(set(names)) < len(names):
        names = [f"peer {number}" for number in range(1, len(peers) + 1)]
    return dict(zip(names, peers, strict=True))


def peers_of_same_rows(ctx: Context, fits: int) -> dict[str, Representation]:
    """Like `named_peers`. It skips the metric if there is none, and raises InputError for other rows."""
    peers = named_peers(ctx, fits)
    if not peers:
        raise NotApplicable(Need.ENSEMBLE.reason)
    for name, peer in peers.items():
        if (rows := Context(peer).code.shape[0]) != ctx.code.shape[0]:
            raise InputError(
                f"Peers must encode the same rows, but {name} has {rows:,} rows and "
                f"{ctx.data.source or 'the scored model'} has {ctx.code.shape[0]:,}."
            )
    return peers


def peer_notes(ctx: Context, peers: Iterable[Representation]) -> list[Note]:
    """Return the peers' notes that the scored model does not have too."""
    return list(dict.fromkeys(note for peer in peers for note in peer.notes if note not in ctx.data.notes))
