"""The vocabulary that worlds, encoders and metrics share."""

from pipeline.core.context import Context, shared
from pipeline.core.data import Data, Reads, ViewPairs
from pipeline.core.encoder import Encoder, Fit, Store, StoredEncoder
from pipeline.core.errors import InputError, NotApplicable
from pipeline.core.factors import Factors, Kind
from pipeline.core.latents import Latents
from pipeline.core.metric import Metric, Result, Score, Table, metric
from pipeline.core.model import Model
from pipeline.core.notes import Note
from pipeline.core.representation import Need, Representation, Simulator
from pipeline.core.world import SampledWorld, World

__all__ = [
    "Context",
    "Data",
    "Encoder",
    "Factors",
    "Fit",
    "InputError",
    "Kind",
    "Latents",
    "Metric",
    "Model",
    "Need",
    "NotApplicable",
    "Note",
    "Reads",
    "Representation",
    "Result",
    "SampledWorld",
    "Score",
    "Simulator",
    "Store",
    "StoredEncoder",
    "Table",
    "ViewPairs",
    "World",
    "metric",
    "shared",
]
