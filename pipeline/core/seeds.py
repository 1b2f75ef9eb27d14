"""Random streams are named, never counted, so no score depends on what else ran."""

import hashlib

import numpy as np


def stream(seed: int, *names: object) -> np.random.Generator:
    """A fresh generator that depends only on the seed and the names."""
    digest = hashlib.sha256("\0".join(map(str, names)).encode()).digest()
    key = np.frombuffer(digest, dtype="<u4").tolist()
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def integer_seed(rng: np.random.Generator) -> int:
    """A seed for libraries that take no generator."""
    return int(rng.integers(2**31))
