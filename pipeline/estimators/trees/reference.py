"""The scikit-learn engine: the models that the literature runs, and the oracle for our kernels.

It takes the kernels' arguments, but fits on one thread: with more, a forest sums its trees in any order.
"""

from collections.abc import Sequence

import numpy as np
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier, RandomForestRegressor

from pipeline.core.arrays import Array
from pipeline.estimators.trees import LEARNING_RATE, STAGE_DEPTH, STAGES


def forest(
    train: Array, target: Array, query: Array, trees: int, depths: Sequence[int], seed: int, threads: int
) -> tuple[Array, Array]:
    """Return (depths, latents) importances and (depths, query rows, classes or 1) outputs.

    A target of integers holds classes.
    """
    classify = target.dtype.kind == "i"
    kind = RandomForestClassifier if classify else RandomForestRegressor
    gains, outputs = [], []
    for depth in depths:
        model = kind(trees, max_depth=depth, max_features=None, random_state=seed).fit(train, target)
        gains.append(model.feature_importances_)
        outputs.append(model.predict_proba(query) if classify else model.predict(query)[:, None])
    return np.stack(gains), np.stack(outputs)


def boosting(train: Array, labels: Array, query: Array, seed: int, threads: int) -> tuple[Array, Array]:
    """Return each latent's importance, and the (query rows, classes) probabilities."""
    model = GradientBoostingClassifier(
        n_estimators=STAGES, max_depth=STAGE_DEPTH, learning_rate=LEARNING_RATE, random_state=seed
    ).fit(train, labels)
    with np.errstate(invalid="ignore"):  # splits that all gain nothing give 0 / 0
        return np.nan_to_num(model.feature_importances_), model.predict_proba(query)
