import re
from html import unescape
from urllib.parse import unquote

import numpy as np
import pytest

from pipeline.report import ReportOptions
from pipeline.report.analysis import analyse
from pipeline.report.headline import headline
from pipeline.results.mlflow_link import MlflowLink, write_link
from tests.browser import browser_page
from tests.report.stored import Made, report, run, seeds, store, with_cells

HIGH, LOW, NEAR_HIGH = [0.80, 0.81, 0.83], [0.20, 0.23, 0.21], [0.83, 0.78, 0.80]
OVERFLOWING = """[document.documentElement, ...document.querySelectorAll('.scroll:has(table)')]
    .filter(element => element.scrollWidth > element.clientWidth + 1).length"""


def rivals(first, second, score="mig", **settings):
    return seeds(first, score, encoder="a", **settings) + seeds(second, score, encoder="b", **settings)


@pytest.mark.parametrize(
    ("runs", "claims"),
    [
        (rivals(LOW, HIGH), ["b leads on MIG with 0.813, 0.600 ahead of a (0.213)", "is real (p < 0.001)"]),
        (rivals(LOW, HIGH, "error"), ["a leads on Error with 0.213, 0.600 ahead of b", "is real"]),
        (rivals(NEAR_HIGH, HIGH), ["No clear leader on MIG: b (0.813) is 0.010 ahead of a", "within noise"]),
        (rivals(NEAR_HIGH, HIGH) + seeds(LOW, encoder="c"), ["No clear leader", "but c is clearly worse"]),
        (rivals(HIGH, HIGH), ["a and b tie at 0.813"]),
        (rivals([0.2], [0.8]), ["b leads on MIG with 0.800", "real is unknown"]),
        (seeds(LOW, encoder__beta=1) + seeds(HIGH, encoder__beta=4), ["beta=4 leads on MIG"]),
        (
            rivals(HIGH, LOW, world__rho=0.0)
            + rivals(HIGH, NEAR_HIGH, world__rho=0.5)
            + rivals(LOW, HIGH, world__rho=0.9),
            ["a leads at rho=0, by 0.600", "b leads at rho=0.9, by 0.600", "at 1 of the 3 settings"],
        ),
        (
            seeds([0.7], world__rho=0.0) + seeds([0.4], world__rho=0.9),
            ["from 0.400 (rho=0.9) to 0.700 (rho=0)"],
        ),
        (seeds([{"value": 0.5, "chance": 0.01, "ideal": 0.9}]), ["MIG is 0.500, where chance is 0.010"]),
        (rivals(["none"], ["task"], "level"), ["best level reached is “task”, by b"]),
    ],
)
def test_the_headline_says_who_leads_by_how_much_and_whether_it_is_real(runs, claims):
    (sentence,) = headline(analyse([store(runs)], ReportOptions()))
    assert [claim for claim in claims if claim not in sentence] == []


@pytest.mark.parametrize(
    ("scores", "start"),
    [
        ({"a": (HIGH, HIGH), "b": (NEAR_HIGH, LOW)}, "b does best overall"),
        ({"a": (HIGH, HIGH), "b": (NEAR_HIGH, LOW), "c": (LOW, LOW)}, "b does best overall"),
        ({"a": (HIGH, HIGH), "b": (LOW, LOW)}, "The scores disagree"),
        ({"a": (HIGH, LOW), "b": (LOW, HIGH)}, "a leads on MIG"),
        ({"a": (HIGH, LOW), "b": (NEAR_HIGH, LOW), "c": (LOW, LOW)}, "No clear leader on MIG"),
        ({"a": (HIGH, LOW), "b": (NEAR_HIGH, [0.24, 0.28, 0.28])}, "No clear leader on MIG"),  # p = 0.03
    ],
)
def test_the_headline_weighs_all_scores_where_the_first_would_mislead(scores, start):
    runs = [
        run({"mig": mig[seed], "error": error[seed]}, name, seed)
        for name, (mig, error) in scores.items()
        for seed in range(3)
    ]
    assert headline(analyse([store(runs)], ReportOptions()))[0].startswith(start)


def test_the_page_ranks_levels_in_plain_words_and_the_files_keep_the_stored_ones():
    made = report(rivals(["none"], ["task"], "level"))
    page = made.text("index.html")
    assert re.findall(r"<dt>([a-z ]+) <span>.*\n<dd>([ab])</dd>", page) == [("task", "b"), ("no level", "a")]
    assert [entry["label"] for entry in made.entries] == ["none", "task"]
    assert 'id="task"' in page and 'id="task"' not in report(seeds([0.1])).text("index.html")


def test_calibration_is_advised_only_where_it_is_missing_and_possible():
    def advised(facts, **settings):
        results = with_cells(store(seeds([0.5], **settings)), lambda cell: {"facts": facts})
        return "calibrate=true" in report(results).text("index.html")

    assert [advised({"latents": 2}), advised({"latents": 2}, calibrate=True), advised({})] == [
        True,
        False,
        False,
    ]


def test_every_link_leads_to_a_file_or_to_mlflow_and_runs_go_by_name():
    first, second = (
        store(seeds([0.1, 0.2], encoder="a"), "a"),
        store(seeds([0.2], encoder="b"), "b #1 & 模型"),
    )
    for results, address in ((first, "http://127.0.0.1:5000/#/runs"), (second, "javascript:alert(1)")):
        write_link(with_cells(results, lambda cell: {}).folder, MlflowLink(address, "mlflow ui"))
    made = report(first, second)
    page = made.text("index.html")
    links = set(map(unescape, re.findall(r'<a href="([^"]+)"', page)))
    assert {"table.tex", "table.csv", "../results.csv"} <= links
    assert {link for link in links if not (made.folder / unquote(link)).is_file()} == {
        "http://127.0.0.1:5000/#/runs"
    }
    assert sorted(re.findall('<li data-names="([^"]+)"', page)) == ["a, seed 0", "a, seed 1", "b"]


def test_scores_by_family_are_means_over_the_seeds():
    runs = seeds([0.5, 0.5])
    for (_, rows), value in zip(runs, (0.2, 0.4), strict=True):
        rows.append(type(rows[0])("mig", "mig/family/sums", value))
    assert re.search(r"family sums</th><td[^>]*><span>0\.300<", report(runs).text("index.html"))


@pytest.mark.slow
def test_the_page_fits_a_desktop_a_phone_and_paper():
    runs = [
        run({"mig": rho / (seed + 2), "dmig": 2.5, "error": 3.0, "level": level}, name, seed, world__rho=rho)
        for name in ("a_long_name_with_no_spaces_" * 2, "b", "c", "d")
        for rho in (0.11875, 0.5, 0.95)
        for seed, level in enumerate(["none", "problem", "global"])
    ]
    address = (report(runs, rows=["world.rho"], figures=["scores"]).folder / "index.html").resolve().as_uri()
    with browser_page() as page:
        for medium, width in (("screen", 1280), ("screen", 390), ("print", 720)):
            page.emulate_media(media=medium)
            page.set_viewport_size({"width": width, "height": 800})
            page.goto(address)
            assert page.evaluate(OVERFLOWING) == 0, (medium, width)
            assert page.locator("#headline").bounding_box()["y"] < 400
            pixels_per_inch = page.evaluate(
                "200 * document.images[0].width / document.images[0].naturalWidth"
            )
            assert 7 / 72 * pixels_per_inch >= 9, "the type of the ticks is too small"


@pytest.mark.slow
def test_each_class_is_named_with_its_latent_in_the_terminal_and_can_be_searched_and_sorted(cli, tmp_path):
    rng, names = (
        np.random.default_rng(0),
        [f"<b>CD{n}+ Cytotoxic T cell of a long name</b>" for n in range(13)],
    )
    classes = rng.integers(13, size=1500)
    latents = np.eye(13)[classes] + np.linspace(0.4, 0.05, 13) * rng.normal(size=(1500, 13))
    np.save("latents.npy", latents)
    (tmp_path / "factors.csv").write_text("\n".join(["type", *(names[n] for n in classes)]))
    done = cli(
        "score", "latents.npy", "--factors", "factors.csv", "--name", "a", "metric=mig", "calibrate=false"
    )
    for n, name in enumerate(names):
        assert re.search(rf"type: {re.escape(name)} +z{n} ", done.out)
    with browser_page(width=390) as page:
        page.goto((Made(tmp_path / "outputs/a/report").folder / "index.html").as_uri())
        rows = page.locator("#latents tbody tr:visible")
        assert rows.count() == 14 and page.evaluate(OVERFLOWING) == 0
        for _ in range(2):
            page.get_by_role("button", name="Held out").click()
        assert rows.locator("th").all_inner_texts()[:2] == ["type", f"type: {names[0]}"]
        page.get_by_role("searchbox").fill("cd12+")
        assert rows.locator("th").all_inner_texts() == [f"type: {names[12]}"]
        assert rows.locator("svg").count() == 2 and "precision 1.00, recall 1.00" in rows.inner_text()
