"""Logistic regression that weighs all classes alike, with a penalty chosen on held-out rows."""

from collections.abc import Iterator, Sequence

import numpy as np

from pipeline.core.arrays import Array, blocks
from pipeline.core.splits import Split
from pipeline.estimators.logistic import capped_solvers

PENALTIES = np.logspace(0, -6, 5)  # for each row, on columns of variance 1
LEVELLED_OFF = 0.01  # a gain, as a share of the lead over guessing
MOST_WEIGHTS_FOR_NEWTON = 256  # its steps are few, but cost the square of this
MOST_NEWTON_STEPS, MOST_LBFGS_STEPS = 50, 300
LEAST_GAIN = 1e-4  # in the mean loss; the step that gains less is still taken, and squares the error
INTERCEPT_PENALTY = 1e-9  # adding one number to all intercepts changes nothing, so something must fix them


def tuned_log_probabilities(inputs: Array, labels: Array, query: Array, validation: Split) -> Array:
    """Return (query rows, classes) log-probabilities, for labels that count from 0 and all occur.

    The inputs should be on one scale. The penalty is lowered until the loss on the held-out rows of
    `validation` rises or levels off. The model is then fitted to all rows.
    """
    if not labels.any():
        return np.zeros((len(query), 1))
    fit, held = validation
    classes, fit_labels = np.unique(labels[fit], return_inverse=True)
    held = held[np.isin(labels[held], classes)]
    chosen, least, start = PENALTIES[0], np.inf, np.zeros((inputs.shape[1] + 1, labels.max() + 1))
    if len(classes) > 1 and len(held):
        truth, fits = (
            classes.searchsorted(labels[held]),
            _fits(inputs[fit], fit_labels, PENALTIES, start[:, classes]),
        )
        for penalty, weights in zip(PENALTIES, fits, strict=True):
            loss = _loss(_log_probabilities(inputs[held], weights), truth, class_weights(truth))
            if (gain := least - loss) > 0:
                chosen, least, start[:, classes] = penalty, loss, weights
            if gain <= max(0, LEVELLED_OFF * (np.log(len(classes)) - loss)):
                break
    return _log_probabilities(query, next(_fits(inputs, labels, [chosen], start)))


def class_weights(labels: Array) -> Array:
    """Return a weight for each row, so that all classes weigh alike and the weights add up to 1."""
    sizes = np.bincount(labels)
    return 1 / (sizes[labels] * np.count_nonzero(sizes))


def _fits(
    inputs: Array, labels: Array, penalties: Sequence[float] | Array, weights: Array
) -> Iterator[Array]:
    """Yield the (columns + 1, classes) weights at each penalty. Newton's method starts from `weights`."""
    if weights.size <= MOST_WEIGHTS_FOR_NEWTON:
        for penalty in penalties:
            yield (weights := _newton(inputs, labels, penalty, weights))
        return
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(class_weight="balanced", warm_start=True, max_iter=MOST_LBFGS_STEPS)
    for penalty in penalties:
        with capped_solvers():
            model.set_params(C=1 / (penalty * len(labels))).fit(inputs, labels)
        weights = np.vstack([model.coef_.T, model.intercept_])
        yield np.hstack([-weights, weights]) / 2 if weights.shape[1] == 1 else weights


def _newton(inputs: Array, labels: Array, penalty: float, weights: Array) -> Array:
    rows, row_weights = np.arange(len(labels)), class_weights(labels)
    padded = np.c_[inputs, np.ones(len(inputs))]
    penalties = np.r_[np.full(inputs.shape[1], penalty), INTERCEPT_PENALTY]

    def evaluated(weights: Array) -> tuple[float, Array]:
        logs = _log_probabilities(inputs, weights)
        return _loss(logs, labels, row_weights) + penalties @ (weights**2).sum(axis=1) / 2, logs

    loss, logs = evaluated(weights)
    for _ in range(MOST_NEWTON_STEPS):
        residuals = np.exp(logs)
        hessian = _hessian(padded, residuals, row_weights) + np.diag(np.tile(penalties, weights.shape[1]))
        residuals[rows, labels] -= 1
        gradient = (residuals * row_weights[:, None]).T @ padded + weights.T * penalties
        step = np.linalg.solve(hessian, gradient.ravel()).reshape(gradient.shape).T
        gain = np.vdot(gradient.T, step)
        while gain > LEAST_GAIN and (trial := evaluated(weights - step))[0] > loss:
            step, gain = step / 2, gain / 2
        weights = weights - step
        if gain <= LEAST_GAIN:
            break
        loss, logs = trial
    return weights


def _hessian(inputs: Array, probabilities: Array, row_weights: Array) -> Array:
    """Return the loss's second derivatives, with the weights of one class after another."""
    classes, width = probabilities.shape[1], inputs.shape[1]
    between, within = np.zeros((classes * width, classes * width)), np.zeros((classes * width, width))
    for part in blocks(len(inputs), classes * width):
        scaled = np.multiply(inputs[part].T, np.sqrt(row_weights[part]), order="C")
        spread = (probabilities[part].T[:, None] * scaled).reshape(classes * width, -1)
        between -= spread @ spread.T
        within += spread @ scaled.T
    for start in range(0, classes * width, width):
        between[start : start + width, start : start + width] += within[start : start + width]
    return between


def _log_probabilities(inputs: Array, weights: Array) -> Array:
    logits = weights[:-1].T @ inputs.T + weights[-1][:, None]  # a row for each class, which sums quicker
    logits -= logits.max(axis=0)
    return (logits - np.log(np.exp(logits).sum(axis=0))).T


def _loss(log_probabilities: Array, labels: Array, row_weights: Array) -> float:
    return float(-log_probabilities[np.arange(len(labels)), labels] @ row_weights)
