from itertools import takewhile

import pytest

from pipeline.strategy.prompts import Tasks


@pytest.fixture
def only_test_split(monkeypatch):
    """Asks the model only the problems on which the level, the failure and the routed scores are judged."""
    observations = Tasks.observations

    def judged(*arguments, **options):
        short = takewhile(lambda pair: pair[0].split != "shifted", observations(*arguments, **options))
        return (pair for pair in short if pair[0].split == "test")

    monkeypatch.setattr(Tasks, "observations", judged)
