"""Searches, in which a sweeper such as Optuna's chooses the jobs batch by batch."""

from collections.abc import Mapping, Sequence

from hydra.core.utils import JobReturn, JobStatus
from omegaconf import DictConfig, ListConfig

from pipeline.core.errors import InputError, unknown_name
from pipeline.results.manifest import Declaration
from pipeline.sweep.identity import package_version
from pipeline.sweep.settings import Plan

Trial = tuple[Sequence[str], JobReturn]  # a job's overrides, and its outcome

BETTER = {"maximize": "higher", "minimize": "lower"}


def is_search(config: DictConfig) -> bool:
    if config.hydra.runtime.choices["hydra/sweeper"] == "basic":
        raise InputError("hydra/sweeper=basic is not needed: -m sweeps a grid. Leave it out.")
    return not config.hydra.sweeper._target_.endswith(".GridSweeper")


def sweeper_defaults(config: DictConfig) -> list[str]:
    """Return the overrides that make a search repeatable. Raises InputError if it could not start."""
    sweeper = config.hydra.sweeper
    versions = [package_version(name) for name in ("optuna", "sqlalchemy")] if sweeper.get("storage") else []
    if [version[:2] for version in versions] == ["2.", "2."]:
        raise InputError(
            "hydra.sweeper.storage cannot be used: Optuna 2 does not work with SQLAlchemy 2, which MLflow "
            "needs. Leave it out. Every trial is stored anyway, and repeating the command resumes the search."
        )
    sampler = sweeper.get("sampler") or {}
    return ["hydra.sweeper.sampler.seed=0"] if "seed" in list(sampler) and sampler["seed"] is None else []


def check_objective(plan: Plan, metrics: Mapping[str, Declaration], *, direction_typed: bool) -> None:
    """Raise InputError unless a search knows what to optimise, and in which direction."""
    declared = (item for metric in metrics.values() for item in metric.scores.items())
    scores = {name: score for name, score in declared if not score.word}
    for name in plan.objectives:
        if name not in scores:
            raise unknown_name("objective", name, scores)
    if not plan.search:
        return
    if not plan.objectives:
        raise InputError(f"A search needs objective=SCORE. Choose from: {', '.join(scores)}.")
    right = [{"lower": "minimize"}.get(scores[name].better or "", "maximize") for name in plan.objectives]
    cure = "hydra.sweeper.direction=" + (right[0] if len(right) == 1 else f"[{','.join(right)}]")
    given = _directions(plan)
    if given and len(given) != len(right):
        raise InputError(f"The search needs one direction for each objective. Add '{cure}'.")
    for name, direction in zip(plan.objectives, given, strict=False):
        # Optuna minimises unless it is told otherwise.
        if scores[name].better not in (None, BETTER[direction]) and not direction_typed:
            better = scores[name].better
            raise InputError(f"The search would {direction} {name}, but {better} is better. Add '{cure}'.")


def best_trials(trials: Sequence[Trial], plan: Plan, metrics: Mapping[str, Declaration]) -> list[Trial]:
    """Return the best trial or, with several objectives, all those that no other beats on every one."""
    declared = {name: score.better for metric in metrics.values() for name, score in metric.scores.items()}
    better = [BETTER[word] for word in _directions(plan)] or [str(declared[name]) for name in plan.objectives]
    by_gains: dict[tuple[float, ...], Trial] = {}
    for job, outcome in trials:
        if outcome.status is JobStatus.COMPLETED:
            pairs = zip(objective_values(outcome), better, strict=True)
            by_gains.setdefault(
                tuple(-value if way == "lower" else value for value, way in pairs), (job, outcome)
            )

    def is_beaten(gains: tuple[float, ...]) -> bool:
        return any(other != gains and all(map(float.__ge__, other, gains)) for other in by_gains)

    return [trial for gains, trial in by_gains.items() if not is_beaten(gains)]


def objective_values(outcome: JobReturn) -> list[float]:
    return outcome.return_value if isinstance(outcome.return_value, list) else [outcome.return_value]


def _directions(plan: Plan) -> list[str]:
    """Return the sweeper's directions, or none if it has no such option."""
    direction = plan.config.hydra.sweeper.get("direction")
    listed = direction if isinstance(direction, ListConfig) else filter(None, [direction])
    words = [str(word).rpartition(".")[2] for word in listed]
    for word in set(words) - BETTER.keys():
        raise unknown_name("hydra.sweeper.direction", word, BETTER)
    return words
