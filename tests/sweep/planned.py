"""Plans a command as the sweeper and the launcher do, without running it."""

from pipeline.sweep.composer import open_composer
from pipeline.sweep.grid import grid_jobs
from pipeline.sweep.plan import Planner


def planned_jobs(command):
    """The planner, each job's final overrides with its cell's id, and the plan."""
    with open_composer(command.config_dirs, command.config_name) as composer:
        planner = Planner(command, composer)
        jobs = planner.add(grid_jobs(planner, planner.first_config()))
        return planner, jobs, planner.plan(jobs[0][0])


def make_plan(command):
    planner, _, plan = planned_jobs(command)
    return plan, planner.manifest(plan)
