"""Ridge regression on radial features: a smooth non-linear predictor that favours no axis."""

from collections.abc import Iterator, Sequence

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.splits import Split
from pipeline.estimators.binning import ranks
from pipeline.estimators.logistic import ordered_columns
from pipeline.estimators.ridge import RidgeFit, tuned_ridge
from pipeline.estimators.scaling import standardised

LANDMARKS = 300
GAMMAS = (0.05, 0.5)  # of the kernel exp(-gamma * mean squared difference)
PENALTIES = np.logspace(-7, 4, 12)
MOST_COLUMNS_FOR_LINEAR = 1024  # a linear fit is cubic in width


def kernel_ridge(inputs: Array, targets: Array, seed: int, folds: Sequence[Split] | None) -> RidgeFit:
    """Fit `targets` from the first `len(targets)` rows of `inputs`, and predict them for the other rows.

    Each target column gets the model and penalty with the least error on `folds`, out of a linear one and
    an RBF kernel at each width. Without folds, the error is that of leaving out each row. Without an input
    that varies, the prediction is the target's mean.
    """
    known = len(targets)
    guesses, least = np.tile(targets.mean(axis=0), (len(inputs), 1)), np.full(targets.shape[1], np.inf)
    for features in _feature_sets(inputs, known, seed):
        parts = features[:known], targets, features[known:]
        fit = tuned_ridge(*parts, folds) if folds else _leaving_one_out(*parts)
        errors = ((fit.validated - targets) ** 2).mean(axis=0)
        guesses[:, errors < least] = np.vstack([fit.validated, fit.predictions])[:, errors < least]
        least = np.minimum(least, errors)
    guesses = guesses.clip(targets.min(axis=0), targets.max(axis=0))
    return RidgeFit(guesses[known:], guesses[:known])


def _leaving_one_out(inputs: Array, targets: Array, query: Array) -> RidgeFit:
    from sklearn.linear_model import RidgeCV

    model = RidgeCV(PENALTIES, alpha_per_target=True, scoring="neg_mean_squared_error", store_cv_results=True)
    predictions = model.fit(inputs, targets).predict(query).reshape(len(query), -1)
    by_penalty = model.cv_results_.reshape(*targets.shape, len(PENALTIES))
    chosen = np.broadcast_to(PENALTIES.searchsorted(model.alpha_), targets.shape[1])
    return RidgeFit(predictions, by_penalty[:, np.arange(targets.shape[1]), chosen])


def _feature_sets(inputs: Array, known: int, seed: int) -> Iterator[Array]:
    from scipy.special import ndtri
    from sklearn.kernel_approximation import Nystroem

    varying = inputs[:, np.ptp(inputs[:known], axis=0) > 0]
    if not varying.size:
        return
    columns = ordered_columns(varying.astype(np.float64)).T
    if len(columns) <= MOST_COLUMNS_FOR_LINEAR:
        yield standardised(columns)[0].T
    # On normal scores, heavy tails and outliers do not set the kernel's width.
    normal = ndtri((np.array([ranks(column) for column in columns]).T + 0.5) / len(inputs))
    for gamma in GAMMAS:
        kernel = Nystroem(gamma=gamma / len(columns), n_components=min(LANDMARKS, known), random_state=seed)
        yield kernel.fit(normal[:known]).transform(normal)
