"""The recipes that other libraries use, written without any of our code."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import entropy
from sklearn.ensemble import GradientBoostingClassifier, RandomForestRegressor
from sklearn.metrics import mutual_info_score

Array = NDArray[Any]
Scores = dict[str, float]


def boosted_dci(latents: Array, factors: Array) -> Scores:
    return _dci(lambda: GradientBoostingClassifier(random_state=0), latents, _classes(factors))


def lightgbm_dci(latents: Array, factors: Array) -> Scores:
    from lightgbm import LGBMClassifier  # only this recipe needs the benchmark extra

    settings = {"n_estimators": 100, "max_depth": 3, "importance_type": "gain", "n_jobs": 1, "verbose": -1}
    return _dci(lambda: LGBMClassifier(**settings), latents, _classes(factors))


def forest_dci(latents: Array, factors: Array) -> Scores:
    return _dci(lambda: RandomForestRegressor(60, random_state=0), latents, factors)


def looped_mig(latents: Array, factors: Array, bins: int) -> Scores:
    """`mutual_info_score` of each pair, as in disentanglement_lib."""
    codes = [np.digitize(column, np.histogram(column, bins)[1][:-1]) for column in latents.T.astype(float)]
    classes = _classes(factors).T
    information = np.sort([[mutual_info_score(factor, code) for factor in classes] for code in codes], axis=0)
    entropies = [mutual_info_score(factor, factor) for factor in classes]
    return {"mig": np.mean((information[-1] - information[-2]) / entropies)}


def _classes(factors: Array) -> Array:
    return np.column_stack([np.unique(column, return_inverse=True)[1] for column in factors.T])


def _dci(new_model: Callable[[], Any], latents: Array, factors: Array) -> Scores:
    cut = 2 * len(latents) // 3
    models = [new_model().fit(latents[:cut], factor[:cut]) for factor in factors.T]
    quality = [
        model.score(latents[cut:], factor[cut:]) for model, factor in zip(models, factors.T, strict=True)
    ]
    importance = np.column_stack([model.feature_importances_ for model in models])
    importance = importance / importance.sum(axis=0) + 1e-11
    by_latent = 1 - entropy(importance, base=importance.shape[1], axis=1)
    return {
        "dci_disentanglement": np.average(by_latent, weights=importance.sum(axis=1)),
        "dci_completeness": np.mean(1 - entropy(importance, base=len(importance), axis=0)),
        "dci_informativeness": np.mean(quality),
    }
