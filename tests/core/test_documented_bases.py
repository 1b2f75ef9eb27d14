"""The example in each public base's docstring runs as it is written."""

import inspect
import re
import textwrap
from dataclasses import dataclass

import numpy as np
import pytest
import sklearn.datasets

import pipeline
from tests.stages import represented


def example(base, name):
    *_, code = re.findall(r":\n\n((?: {4}.*\n?|\n)+)(?=\S|\Z)", inspect.getdoc(base))
    names = vars(pipeline) | {"np": np, "sklearn": sklearn, "dataclass": dataclass}
    exec(textwrap.dedent(code), names)
    return names[name]()


def test_the_worlds_and_encoders_work_together():
    bumps = represented(
        example(pipeline.SampledWorld, "Bumps"), example(pipeline.Encoder, "Projected"), 50, 0
    )
    assert (bumps.inputs.shape, bumps.code.shape) == ((50, 32), (50, 3))
    iris = represented(example(pipeline.World, "Iris"), example(pipeline.StoredEncoder, "Centred"), 0, 0)
    np.testing.assert_allclose(iris.code.dense.mean(axis=0), np.zeros(4), atol=1e-12)


def test_an_encoder_of_factors_is_not_shown_the_observations():
    data = represented(example(pipeline.SampledWorld, "Bumps"), example(pipeline.Reads, "Squared"), 50, 0)
    np.testing.assert_array_equal(data.code.dense, data.factors.values**2)


@pytest.mark.slow
def test_a_new_regulariser_steers_the_training():
    pytest.importorskip("torch")
    capacity = type(example(pipeline.Vae, "Capacity"))(nats=2.0, steps=300, training_rows=256)
    data = represented(example(pipeline.SampledWorld, "Bumps"), capacity, 200, 0)
    assert data.code.kl.sum() == pytest.approx(2, abs=0.3)
