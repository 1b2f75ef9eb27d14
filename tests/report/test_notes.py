from pathlib import Path

import numpy as np
import pytest

from pipeline.core import Note
from tests.report.stored import Made, report, run, seeds, store, with_cells


def with_notes(runs, notes, **options):
    return report(with_cells(store(runs), lambda cell: {"notes": notes(cell)}), **options)


def test_each_note_stands_beside_its_own_model_in_every_format():
    dead = {"c": "z1 and z2", "b": "z7", "a": ""}
    runs = [cell for name in dead for cell in seeds([0.1, 0.2], encoder=name)]
    made = with_notes(
        runs,
        lambda cell: [Note("dead", f"Dead are {text}.", "warning") for text in [dead[cell.encoder]] if text],
    )
    for name in ("table.md", "table.tex", "index.html"):
        assert "c: Dead are z1 and z2." in made.text(name) and "b: Dead are z7." in made.text(name)
    assert [entry["warnings"] for entry in made.entries] == ["Dead are z1 and z2.", "Dead are z7.", ""]


def test_a_note_of_one_seed_names_it():
    runs = seeds([0.1, 0.2], encoder="a") + seeds([0.1, 0.2], encoder="b")
    made = with_notes(runs, lambda cell: [Note("odd", "Odd.")] * ((cell.encoder, cell.replicate) == ("b", 1)))
    assert "b, seed 1: Odd." in made.text()


def test_many_notes_of_one_code_are_cut_short_and_hide_no_other():
    made = with_notes(
        seeds([0.1] * 20), lambda cell: [Note("rate", f"It is {cell.replicate}."), Note("other", "Also.")]
    )
    assert made.codes == ["rate"] * 2 + ["other"]
    assert "Other notes of this kind concern 19 of 20 runs" in made.text()
    assert "It is 19." in made.entries[0]["notes"]


def test_a_note_appears_only_with_the_scores_that_it_concerns():
    runs, notes = (
        [run({"mig": 0.1, "error": 0.2})],
        lambda cell: [Note("of_error", "Careful.", scores=["error"])],
    )
    assert with_notes(runs, notes, scores=["mig"]).codes == []
    made = with_notes(runs, notes)
    assert (made.codes, [entry["notes"] for entry in made.entries]) == (["of_error"], ["", "Careful."])


def test_unequal_widths_are_noted():
    results = store(seeds([0.1], encoder="a") + seeds([0.3], encoder="bb"))
    assert report(with_cells(results, lambda cell: {"facts": {"latents": len(cell.encoder)}})).codes == [
        "unequal_widths"
    ]


def test_each_encoder_is_given_its_own_options():
    made = report(
        seeds([0.1], encoder="mine", encoder__size=3) + seeds([0.2], encoder="vae", encoder__beta=4)
    )
    assert "Encoder mine: size=3. Encoder vae: beta=4." in made.text()


def test_only_the_options_that_were_read_are_listed():
    assert "trees=60" in report([run({"dci_d": 0.1})]).text()
    assert "trees" not in report([run({"dci_d": 0.1}, metric__dci__predictor="lasso")]).text()


@pytest.mark.slow
def test_files_compete_only_on_the_same_factors_and_in_the_order_of_the_metrics(cli):
    rng = np.random.default_rng(0)
    factors = rng.random((200, 3))
    latents = factors + rng.random((200, 3)) / 10
    files = {
        "one": (latents[:, :1], 3),
        "good": (latents, 3),
        "poor": (latents.cumsum(1), 3),
        "other": (latents, 2),
    }
    for name, (code, count) in files.items():
        np.savez(name, latents=code, factors=factors[:, :count])
    options = ("--name", "a", "metric=[mig,mcc]", "calibrate=false", "report.figures=[]", "workers=1")
    done = cli("score", *(f"{name}.npz" for name in files), *options)
    made = Made(Path("outputs/a/report"))
    assert "good leads on MIG" in done.out and "unlike_factors" in made.codes
    rivals = {entry["world.path"]: entry["best"] for entry in made.entries if entry["score"] == "mig"}
    assert rivals == {"good.npz": "", "poor.npz": "good", "one.npz": "", "other.npz": ""}
