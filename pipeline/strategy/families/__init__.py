"""The six families of problems."""

from functools import lru_cache

from pipeline.core import InputError
from pipeline.core.errors import unknown_name
from pipeline.strategy.families.digits import Addition, BaseConversion
from pipeline.strategy.families.grid_path import GridPath
from pipeline.strategy.families.linear_system import LinearSystem
from pipeline.strategy.families.lists import ListSum, Sorting
from pipeline.strategy.problem import Problem, squeezed

_IN_ORDER: tuple[type[Problem], ...] = (ListSum, Sorting, GridPath, LinearSystem, BaseConversion, Addition)
FAMILIES = {family.family: family for family in _IN_ORDER}

LARGEST_SIZE = 40  # of a problem given as text; solving a far larger one would seem to hang


@lru_cache(maxsize=4096)
def parse_problem(family: str, data: str) -> Problem:
    """The problem that has this text."""
    if family not in FAMILIES:
        raise unknown_name("family", family, FAMILIES)
    fault = f"{data[:200]!r} is not an instance of {family}. Keep 'instance' as the prompts file has it."
    try:
        problem = FAMILIES[family].parse(data)
    except ValueError:
        raise InputError(fault) from None
    if problem.size > LARGEST_SIZE:
        raise InputError(f"The instance has size {problem.size}, and the checker takes up to {LARGEST_SIZE}.")
    if squeezed(problem.data) != squeezed(data) or not problem.well_posed():
        raise InputError(fault)
    return problem
