"""Every strategy score by its definition, with loops over records, pairs and permutations."""

import math
from collections import defaultdict
from itertools import combinations, permutations, product

import numpy as np


def brute_match(table):
    table = np.asarray(table, dtype=float)
    if table.shape[0] > table.shape[1]:
        table = table.T
    rows, columns = table.shape
    return max(table[range(rows), chosen].sum() for chosen in permutations(range(columns), rows))


def random_records(rng):
    """Small and awkward: ties, overlapping and empty label sets, gaps, and names that differ by family."""
    latents, records = int(rng.integers(1, 5)), []
    for family in range(rng.integers(1, 4)):
        names = rng.choice(list("abcd"), rng.integers(1, 4), replace=False).tolist()

        def vector():
            weights = rng.integers(0, 3, latents) + np.eye(latents)[rng.integers(latents)]
            return (weights / weights.sum()).tolist()

        for instance, template in product(range(rng.integers(1, 4)), range(rng.integers(1, 3))):
            keys = {"family": f"f{family}", "instance": f"i{instance}", "template": f"t{template}"}
            for row in range(rng.integers(1, 7)):
                record = keys | {
                    "split": str(rng.choice(["train", "test", "shifted"])),
                    "strategies": [name for name in names if rng.random() < 0.5],
                }
                if row > 2 or rng.random() < 0.3:
                    records.append(record | {"kind": "forced", "latent": int(rng.integers(latents))})
                else:
                    router = {"router": vector()} if rng.random() < 0.7 else {}
                    records.append(record | {"kind": "observed", "posterior": vector()} | router)
    return records


def by(records, *keys):
    groups = defaultdict(list)
    for record in records:
        groups[tuple(record[key] for key in keys)].append(record)
    return list(groups.values())


def hard(vector):
    top = np.isclose(vector, max(vector), rtol=0, atol=1e-9)
    return top / top.sum()


def mean(values):
    values = list(values)
    return float(np.mean(values)) if values else None


def entropy(vector):
    return -sum(share * math.log(share) for share in vector if share > 0)


class Oracle:
    PROMPT = "family", "instance", "template"

    def __init__(self, records):
        self.names = sorted({name for record in records for name in record["strategies"]}) or ["none"]
        self.offered = defaultdict(set)
        for record in records:
            self.offered[record["family"]] |= set(record["strategies"])
        self.forced = [record for record in records if record["kind"] == "forced"]
        self.observed = [
            record for record in records if record["kind"] == "observed" and record["strategies"]
        ]
        lengths = [len(record["posterior"]) for record in records if "posterior" in record]
        self.latents = lengths[0] if lengths else 1 + max(record["latent"] for record in records)

    def scores(self):
        routed = [record for record in self.observed if "router" in record]
        scores = self.posterior_scores(self.observed) if self.observed else {}
        scores |= self.router_scores(routed) if routed else {}
        scores |= self.forced_scores(self.forced) if self.forced else {}
        return {name: value for name, value in scores.items() if value is not None}

    def labels(self, record):
        return np.array([name in record["strategies"] for name in self.names], dtype=float)

    def table(self, group, weigh):
        empty = np.zeros((self.latents, len(self.names)))
        return sum((np.outer(weigh(record), self.labels(record)) for record in group), empty)

    def aligned(self, records, weigh, *keys):
        return sum(brute_match(self.table(group, weigh)) for group in by(records, *keys)) / len(records)

    def family_mean(self, records, weigh):
        means = {group[0]["family"]: np.mean([*map(weigh, group)], axis=0) for group in by(records, "family")}
        return lambda record: means[record["family"]]

    def task_chance(self, records, shares):
        total = 0
        for group in by(records, *self.PROMPT):
            labels = np.array([*map(self.labels, group)])
            for drawn in map(list, product(range(self.latents), repeat=len(group))):
                total += shares(group[0])[drawn].prod() * brute_match(np.eye(self.latents)[drawn].T @ labels)
        return total / len(records)

    def hit(self, record, fitted, weigh):
        table = self.table([other for other in fitted if other["family"] == record["family"]], weigh)
        own = [self.names.index(name) for name in self.offered[record["family"]]]
        return sum(
            weight * hard(row[own]) @ self.labels(record)[own]
            for weight, row in zip(weigh(record), table, strict=True)
        )

    def entropy_scores(self, records, key):
        entropies = [entropy(record[key]) / (math.log(self.latents) or 1) for record in records]
        hits = [self.hit(record, records, lambda other: hard(other[key])) for record in records]
        varies = min(np.var(entropies), np.var(hits)) >= 1e-12
        return {
            f"{key}_entropy": mean(entropies),
            f"{key}_entropy_corr": np.corrcoef(entropies, hits)[0, 1] if varies else None,
        }

    def posterior_scores(self, records):
        def weigh(record):
            return hard(record["posterior"])

        shares, scores = self.family_mean(records, weigh), self.entropy_scores(records, "posterior")
        for level, keys in {"task": self.PROMPT, "family": ["family"], "global": []}.items():
            score = self.aligned(records, weigh, *keys)
            chance = (
                self.task_chance(records, shares) if level == "task" else self.aligned(records, shares, *keys)
            )
            scores |= {f"align_{level}": score, f"align_{level}_chance": chance}
            scores[f"align_{level}_adj"] = adjusted(score, chance)
        families = by(records, "family")
        for key in ("instance", "template", "split"):
            if len(by(records, "family", key)) > len(families):
                scores[f"stability_{key}"] = scores["align_family"] / self.aligned(
                    records, weigh, "family", key
                )
        if len(families) > 1:
            scores["cross_task_agreement"] = scores["align_global"] / scores["align_family"]
        if single := [record for record in records if len(record["strategies"]) == 1]:
            kept = sum(self.table(group, weigh).max(axis=0).sum() for group in by(single, "family"))
            scores["concentration"] = kept / len(single)
        if train := [record for record in records if record["split"] == "train"]:
            rest = [record for record in records if record["split"] != "train"]
            scores["strategy_accuracy"] = mean(self.hit(record, train, weigh) for record in rest)
        pairs = [pair for group in by(records, *self.PROMPT) for pair in combinations(group, 2)]
        return scores | {
            "posterior_alignment": self.aligned(records, lambda record: record["posterior"], "family"),
            "purity": sum(self.table(group, weigh).max(axis=1).sum() for group in families) / len(records),
            "separation": mean(1 - weigh(one) @ weigh(two) for one, two in pairs if not overlap(one, two)),
            "latents_used": math.exp(entropy(np.mean([*map(weigh, records)], axis=0))),
            "ambiguous_rate": mean(len(record["strategies"]) > 1 for record in records),
        }

    def router_scores(self, records):
        def weigh(record):
            return hard(record["router"])

        def common(group):
            routes = np.mean([record["router"] for record in group], axis=0)
            frequencies = np.mean(
                [self.labels(record) / len(record["strategies"]) for record in group], axis=0
            )
            return np.minimum.outer(routes, frequencies)

        score = self.aligned(records, weigh, "family")
        chance = self.aligned(records, self.family_mean(records, weigh), "family")
        shared = sum(
            brute_match(sum(map(common, by(family, *self.PROMPT)))) for family in by(records, "family")
        )
        return self.entropy_scores(records, "router") | {
            "router_alignment": score,
            "router_alignment_adj": adjusted(score, chance),
            "router_overlap": shared / len(by(records, *self.PROMPT)),
        }

    def forced_scores(self, records):
        def covered(group):
            table = np.zeros((self.latents, len(self.names)))
            for outputs in by(group, "latent"):
                table[outputs[0]["latent"]] = np.mean([*map(self.labels, outputs)], axis=0)
            return table / max(1, len(self.offered[group[0]["family"]]))

        def pooled(*keys):
            return [brute_match(sum(map(covered, by(group, *self.PROMPT)))) for group in by(records, *keys)]

        local = pooled(*self.PROMPT)
        sizes = [len(self.offered[group[0]["family"]]) for group in by(records, *self.PROMPT)]
        pairs = [
            (one, two)
            for one, two in combinations(records, 2)
            if one["family"] == two["family"] and one["instance"] != two["instance"]
        ]
        return {
            "c_loc": mean(local),
            "c_family": sum(pooled("family")) / len(local),
            "c_global": sum(pooled()) / len(local),
            "c_loc_full_rate": mean(value >= 1 - 1e-9 for value in local),
            "c_loc_chance": mean(1 - (1 - 1 / size) ** self.latents if size else 0 for size in sizes),
            "consistency": mean(overlap(one, two) for one, two in pairs if one["latent"] == two["latent"]),
            "consistency_chance": mean(
                overlap(one, two) for one, two in pairs if one["latent"] != two["latent"]
            ),
            "valid_rate": mean(bool(record["strategies"]) for record in records),
        }


def overlap(one, two):
    return bool(set(one["strategies"]) & set(two["strategies"]))


def adjusted(score, chance):
    return (score - chance) / (1 - chance) if 1 - chance >= 1e-9 else None
