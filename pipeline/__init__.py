"""Measure whether a learned representation is disentangled or identifiable.

The names here are the whole public surface; the modules beneath may change between releases.
"""

from pipeline.core import (
    Context,
    Data,
    Encoder,
    Factors,
    Latents,
    Model,
    Need,
    NotApplicable,
    Note,
    Reads,
    Result,
    SampledWorld,
    Score,
    Table,
    World,
    metric,
    shared,
)
from pipeline.core.data import ViewPairs
from pipeline.core.encoder import Fit, StoredEncoder
from pipeline.scoring.evaluator import Evaluator
from pipeline.scoring.library import evaluate
from pipeline.scoring.report import Report
from pipeline.strategy.checker import check_solution
from pipeline.strategy.evaluation import evaluate_strategies
from pipeline.strategy.models import BatchStrategyModel, StrategyModel
from pipeline.strategy.problem import Move, Problem
from pipeline.strategy.prompts import Prompt
from pipeline.strategy.reading.verdicts import CheckedSolution
from pipeline.strategy.trace_encoder import TraceEncoder
from pipeline.training.autoencoder import Vae
from pipeline.training.torch_encoder import TorchEncoder

__all__ = [
    "BatchStrategyModel",
    "CheckedSolution",
    "Context",
    "Data",
    "Encoder",
    "Evaluator",
    "Factors",
    "Fit",
    "Latents",
    "Model",
    "Move",
    "Need",
    "NotApplicable",
    "Note",
    "Problem",
    "Prompt",
    "Reads",
    "Report",
    "Result",
    "SampledWorld",
    "Score",
    "StoredEncoder",
    "StrategyModel",
    "Table",
    "TorchEncoder",
    "TraceEncoder",
    "Vae",
    "ViewPairs",
    "World",
    "check_solution",
    "evaluate",
    "evaluate_strategies",
    "metric",
    "shared",
]
