"""Scores a world and an encoder without the command line."""

from dataclasses import dataclass

from pipeline.core import Context, Encoder, Model, Reads
from pipeline.evaluation.library import requests_for
from pipeline.evaluation.run import run_requests
from pipeline.worlds.uniform import Independent


@dataclass(frozen=True)
class Function(Encoder):
    """An encoder made of a plain function and, if given, its decoder."""

    encode: object
    decode: object = None
    reads: Reads = Reads.FACTORS

    def fit(self, inputs, rng):
        return Model(lambda rows, rng: self.encode(rows), self.decode)


def simulate(encoder, metrics, world=None, samples=1500, seed=0, protocol="default"):
    return score((world or Independent()).represent(encoder, samples, seed), metrics, seed, protocol)


def score(data, metrics, seed=0, protocol="default"):
    return run_requests(Context(data, seed=seed), requests_for(metrics, protocol))
