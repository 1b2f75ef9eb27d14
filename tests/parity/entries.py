"""How to obtain each value that the peers recorded in tests/reference/expected.json, or why we do not."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

import pipeline
from pipeline.estimators.binning import equal_width

REFERENCE = Path(__file__).parents[1] / "reference"
STOCHASTIC_TOLERANCE = 0.02


def as_given(latents, factors):
    return latents, factors


def training_rows(latents, factors):
    return latents[: 2 * len(latents) // 3], factors[: 2 * len(latents) // 3]


def binned_latents(latents, factors):
    return equal_width(latents, 20), factors


def unit_total_variance(latents, factors):
    return latents / np.sqrt(latents.var(axis=0, ddof=1).sum()), factors


@dataclass(frozen=True)
class Call:
    """One call of `pipeline.evaluate`, and the score to read from it."""

    metric: str
    score: str = ""  # by default the metric's name
    options: dict = field(default_factory=dict)
    prepare: Callable = as_given


def _ubisoft_information(suffix, **options):
    metrics = ("mig", "mig_sup", "jemmig", "dcimig", "modularity")
    return {metric + suffix: Call(metric, options=options) for metric in metrics}


def _latte_information(suffix, **options):
    ours = {"mig": "mig", "mig_reg_dim": "mig", "dmig": "dmig_published"}
    ours |= {name: name for name in ("xmig", "dlig", "modularity")}
    return {theirs + suffix: Call(metric, options=options) for theirs, metric in ours.items()}


def _dci(prefix, **options):
    parts = ("disentanglement", "completeness", "informativeness")
    return {f"{prefix}_{part}": Call("dci", f"dci_{part}", options) for part in parts}


def _infomec(prefix, prepare):
    return {f"{prefix}_info{part}": Call("infomec", f"info_{part}", {"bins": 10}, prepare) for part in "mec"}


PROTOCOL_OF = {"disentanglement_lib": "disentanglement_lib", "ubisoft": "carbonneau"}

CALLS = {
    "disentanglement_lib": {
        "mig": Call("mig"),
        "modularity": Call("modularity"),
        "sap_continuous": Call("sap", options={"scorer": "r2"}),
        "sap_discrete": Call("sap"),
        "irs": Call("irs"),
        "irs_unbinned": Call("irs", options={"bin_discrete": False}),
        "gaussian_total_correlation": Call("unsupervised", "total_correlation"),
        "gaussian_wasserstein_correlation": Call("unsupervised", "wasserstein_correlation"),
        "gaussian_wasserstein_correlation_norm": Call(
            "unsupervised", "wasserstein_correlation", prepare=unit_total_variance
        ),
        "mutual_info_score": Call("unsupervised", "latent_mutual_information"),
        "explicitness_train": Call("explicitness", options={"held_out": False}, prepare=training_rows),
        "explicitness_test": Call("explicitness"),
        "dci_gbt_disentanglement": Call("dci", "dci_disentanglement"),
        "dci_gbt_completeness": Call("dci", "dci_completeness"),
        "dci_gbt_informativeness_test": Call("dci", "dci_informativeness"),
        "dci_gbt_informativeness_train": Call(
            "dci", "dci_informativeness", {"recipe": "carbonneau"}, training_rows
        ),
    },
    "ubisoft": {
        **_ubisoft_information(""),
        **_ubisoft_information("_20bins", bins=20),
        "irs": Call("irs"),
        "sap_continuous": Call("sap"),
        "sap_discrete": Call("sap", options={"scorer": "tree"}),
        "explicitness": Call("explicitness"),
        "z_min_var": Call("factor_vae"),
        **_dci("dci_lasso", predictor="lasso"),
        "dci_lasso_zero_rows_last_disentanglement": Call(
            "dci", "dci_disentanglement", {"predictor": "lasso"}
        ),
        **_dci("dci_random_forest", depth=16),  # one depth of the peer's search, which we do not repeat
    },
    "icebeem": {
        "mcc_pearson": Call("mcc", "mcc_pearson"),
        "mcc_spearman": Call("mcc", "mcc_spearman"),
        "mcc_pearson_out_of_sample": Call("mcc", "mcc_pearson", {"held_out": True}),
        "mcc_spearman_out_of_sample": Call("mcc", "mcc_spearman", {"held_out": True}),
        "mcc_weak_pearson_out_of_sample": Call("mcc", "mcc_weak"),
    },
    "latte": {
        **_latte_information("", estimator="knn"),
        **_latte_information("_binned", bins=20),
        "sap_continuous": Call("sap"),
        "sap_discrete": Call("sap", options={"scorer": "svc_latte"}),
    },
    "infomec": {**_infomec("continuous", as_given), **_infomec("binned", binned_latents)},
}

_NO_ENTROPY = (
    "latte divides by the nearest-neighbour I(f; f) of a continuous factor. That is no entropy: it grows "
    "with the number of rows, so the score falls as data is added."
)

LEFT_OUT = {
    "p1/ubisoft/dci_lasso_disentanglement": (
        "The peer stops at the first unused latent, so its value depends on column order. We match its value "
        "with the unused latents moved last."
    ),
    "p1/latte/mig_reg_dim_binned": (
        "latte takes the gap from a given latent, which here is not the best one. Our `mig` always takes the "
        "best; `dmig_published`, `xmig` and `dlig` take an `assignment`."
    ),
    **{f"p3/latte/{name}": _NO_ENTROPY for name in ("mig", "mig_reg_dim", "dmig", "xmig", "dlig")},
}


@dataclass(frozen=True)
class Entry:
    dataset: str
    peer: str
    name: str
    record: dict = field(compare=False, repr=False)

    def __str__(self):
        return f"{self.dataset}/{self.peer}/{self.name}"

    @property
    def tolerance(self):
        return self.record["tol"] if self.record["deterministic"] else STOCHASTIC_TOLERANCE

    @property
    def score(self):
        call = CALLS[self.peer][self.name]
        return call.score or call.metric

    def ours(self):
        call = CALLS[self.peer][self.name]
        options = dict(call.options)
        if "reg_dim" in self.record["settings"] and call.metric != "mig":
            options["assignment"] = tuple(self.record["settings"]["reg_dim"])
        protocol = PROTOCOL_OF.get(self.peer, "classic")
        scores = _scores(self.dataset, call.prepare, protocol, call.metric, tuple(options.items()))
        return scores[self.score]


@cache
def _scores(dataset, prepare, protocol, metric, options):
    with np.load(REFERENCE / f"{dataset}.npz") as arrays:
        latents, factors = prepare(arrays["latents"], arrays["factors"])
    report = pipeline.evaluate(latents, factors, {metric: dict(options)}, protocol=protocol, shuffle=False)
    return report.scores


ENTRIES = [
    Entry(dataset, peer, name, record)
    for dataset, peers in json.loads((REFERENCE / "expected.json").read_text()).items()
    for peer, records in peers.items()
    for name, record in records.items()
]
