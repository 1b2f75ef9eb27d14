"""How often calibration's 95% intervals hold a score's value, and how wide they are.

    python benchmarks/intervals.py [--samples 200] [--only CASE ...]

Each case draws many samples from one model. MIG and MCC are judged against their value on 100,000
independent rows, and the fitted scores, which rise with the rows, against their mean over the samples. Width
is the mean width over 2 x 1.96 standard deviations of the scores, so 1 is exact. It prints a Markdown table.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import pipeline
from pipeline.scoring import calibration

Sample = dict[str, Any]  # the arguments of `evaluate`
Draw = Callable[[int, np.random.Generator], Sample]  # given the number of rows

MANY_ROWS = 100_000
GROUP_SIZE = 25
UNBIASED, FITTED = ["mig", "mcc"], ["dci", "probe"]
SHOWN = (
    "mig",
    "mcc_pearson",
    "dci_disentanglement",
    "dci_completeness",
    "dci_informativeness",
    "probe_linear",
)


def mixed(rows: int, rng: np.random.Generator, *, leak: float, noise: float) -> Sample:
    """Return four uniform factors, whose latents each hold `leak` of the next factor."""
    factors = rng.random((rows, 4))
    latents = factors + leak * np.roll(factors, 1, axis=1) + noise * rng.standard_normal(factors.shape)
    return {"latents": latents, "factors": factors}


def grouped(rows: int, rng: np.random.Generator) -> Sample:
    """Return groups of rows that share most of their factors' variance and half of their latents' noise."""
    groups = np.arange(rows) // GROUP_SIZE

    def within_groups(shared: float) -> Any:
        between = rng.standard_normal((groups[-1] + 1, 3))[groups]
        return shared**0.5 * between + (1 - shared) ** 0.5 * rng.standard_normal((rows, 3))

    factors = within_groups(0.8)
    return {"latents": factors + 0.5 * within_groups(0.5), "factors": factors, "groups": groups}


def classes(rows: int, rng: np.random.Generator) -> Sample:
    """Return two unordered factors of three classes, in overlapping clusters, and a latent of noise."""
    values = rng.integers(3, size=(rows, 2))
    latents = values @ [[1, 0.4, 0], [-0.4, 1, 0]] + 0.25 * rng.standard_normal((rows, 3))
    return {"latents": latents, "factors": values, "factor_kinds": ["categorical"] * 2}


CODES: dict[str, Draw] = {
    "clean": partial(mixed, leak=0, noise=0.02),
    "noisy": partial(mixed, leak=0, noise=0.1),
    "leaky": partial(mixed, leak=0.3, noise=0.02),
    "classes": classes,
}
CASES = {
    f"{name}-{rows}": (draw, rows, UNBIASED) for name, draw in CODES.items() for rows in (300, 1000, 6000)
}
CASES |= {f"groups-{count}": (grouped, count * GROUP_SIZE, UNBIASED) for count in (40, 200)}
CASES |= {f"{name}-fitted": (CODES[name], 1000, FITTED) for name in ("leaky", "classes")}
CASES["groups-fitted"] = (grouped, 40 * GROUP_SIZE, FITTED)


def simulate(
    draw: Draw, rows: int, metrics: list[str], samples: int
) -> Iterator[tuple[str, float, float, float]]:
    """Yield each score's name, bias, coverage and width."""
    reports = [
        pipeline.evaluate(
            **draw(rows, np.random.default_rng(seed)), metrics=metrics, seed=seed, calibrate=True, workers=1
        )
        for seed in range(samples)
    ]
    large = {}
    if metrics == UNBIASED:
        large = pipeline.evaluate(**draw(MANY_ROWS, np.random.default_rng(samples)), metrics=metrics).scores
    for results in zip(*(report.rows for report in reports), strict=True):
        if (name := results[0].score) in SHOWN and name in reports[0].scores:
            values, low, high = np.array([(row.value, row.low, row.high) for row in results], dtype=float).T
            truth = large.get(name, values.mean())
            width = np.mean(high - low) / (2 * 1.96 * values.std(ddof=1))
            yield name, values.mean() - truth, np.mean((low <= truth) & (truth <= high)), width


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--samples", type=int, default=200)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES), help="the cases to run")
    arguments = parser.parse_args()
    calibration.SHUFFLES = calibration.COSTLY_SHUFFLES = 0  # half of the cost, and no width uses them
    print("| Case | Score | Bias | Coverage | Width |\n|---|---|---|---|---|")
    for case in arguments.only:
        for name, bias, coverage, width in simulate(*CASES[case], arguments.samples):
            print(f"| {case} | `{name}` | {bias:+.4f} | {coverage:.1%} | {width:.2f} |", flush=True)


if __name__ == "__main__":
    main()
