"""Scores a world and an encoder without the command line."""

from dataclasses import dataclass

from pipeline.core import Encoder, Model, Reads
from pipeline.scoring.library import requests_for
from pipeline.scoring.run import score as score_stage
from pipeline.worlds.uniform import Independent
from tests.stages import represented


@dataclass(frozen=True)
class Function(Encoder):
    """An encoder made of a plain function and, if given, its decoder."""

    encode: object
    decode: object = None
    reads: Reads = Reads.FACTORS

    def fit(self, inputs, rng):
        return Model(lambda rows, rng: self.encode(rows), self.decode)


def simulate(encoder, metrics, world=None, samples=1500, seed=0, protocol="default"):
    return score(represented(world or Independent(), encoder, samples, seed), metrics, seed, protocol)


def score(data, metrics, seed=0, protocol="default"):
    return score_stage(data, requests_for(metrics, protocol), seed=seed)


def note_codes(report):
    return [note.code for note in report.notes]
