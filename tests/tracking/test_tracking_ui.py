"""The printed links, opened in a browser. MLflow does not document the view's format, so these guard it."""

import re
from contextlib import contextmanager

import pytest

from pipeline.tracking.location import LOCAL_UI
from tests.browser import browser_page
from tests.faults.processes import free_port, listening, serving, wait_until
from tests.tracking.mlflow_runs import QUICK, runs

pytestmark = pytest.mark.slow

NAME = "it's <b>模型 *x*"
SWEEP = ["-m", *QUICK, "world=correlated", f'name="{NAME}"']
POINTS = ".js-plotly-plot >> nth=0 >> .scatterlayer .point"


@contextmanager
def mlflow_server(folder, command):
    port = free_port()
    flags = [command, "--host", "127.0.0.1", "--port", port, "--workers", "1"]
    with serving(folder, "mlflow", *flags, env={"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}):
        wait_until(lambda: listening(port))
        yield f"http://127.0.0.1:{port}"


def links(output, server):
    """The table, the charts and the summary run."""
    return re.findall(r"http://\S+", output.replace(LOCAL_UI, server))


def visit(page, link):
    page.goto("about:blank")  # a change after the # alone would not load the page anew
    page.goto(link)


def follow(page, text):
    """Go where a link of a description leads. A click would load the whole UI again in a new tab."""
    page.goto(page.get_by_role("link", name=text, exact=True).evaluate("link => link.href"))


def column(page, name, rows):
    cells = page.locator(f'.ag-cell[col-id="{name}"]')
    cells.nth(rows - 1).wait_for()
    return cells.all_inner_texts()[:rows]


def test_a_widened_sweep_is_followed_from_its_runs_to_its_page_and_back(tracked, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("pipeline.tracking.view.RUNS_PER_PAGE", 2)
        large = tracked("-m", *QUICK, "seed=0,1,2", "name=large").out
    tracked(*SWEEP, "world.rho=0,0.5", "encoder=rotated")
    output = tracked(*SWEEP, "world.rho=0,0.5", "encoder=disentangled,rotated").out
    assert tracked("report", NAME, "--figures", "none").code == 0
    logged = sorted(
        (run.data.metrics["mig"] for run in runs() if run.data.tags["name"] == NAME), reverse=True
    )

    with mlflow_server(tmp_path, "ui") as server, browser_page(server) as page:
        table, charts, summary = links(output, server)
        visit(page, summary.partition("?")[0])  # as a click on a run opens it, among the GenAI pages
        page.get_by_text("Model training", exact=True).click()
        visit(page, table)
        assert [float(text) for text in column(page, "metrics.`mig`", 4)] == pytest.approx(logged)
        assert column(page, "params.`encoder`", 4) == ["disentangled"] * 2 + ["rotated"] * 2
        page.get_by_role("link", name=f"{NAME} (summary)").wait_for()

        assert "Override saved view" in output
        page.get_by_role("button", name="Override saved view").click()
        page.get_by_role("link", name=f"rotated rho=0.5 seed=0 correlated ({NAME})").click()
        page.get_by_role("link", name="Summary and report").wait_for()
        page.go_back()
        assert len(column(page, "metrics.`mig`", 4)) == 4
        page.reload()
        assert [float(text) for text in column(page, "metrics.`mig`", 4)] == pytest.approx(logged)

        page.get_by_role("link", name=f"rotated rho=0.5 seed=0 correlated ({NAME})").click()
        page.get_by_role("link", name="Runs", exact=True).first.wait_for()  # not "Evaluations"
        follow(page, "Summary and report")
        assert NAME in page.get_by_text("4 cells of").inner_text()
        assert page.url == summary
        assert page.get_by_role("link", name="All runs").evaluate("link => link.href") == table
        follow(page, "Report")
        back = page.frame_locator("iframe").locator(f'a[href^="{LOCAL_UI}"]').first
        assert links(back.get_attribute("href"), server) == [table]

        visit(page, charts)
        page.locator(POINTS).nth(3).wait_for()
        colours = page.locator(POINTS).evaluate_all("points => points.map(point => point.style.fill)")
        assert sorted(map(colours.count, colours)) == [2, 2, 2, 2]

        visit(page, links(large, server)[1])
        page.wait_for_function("[...document.images].some(image => image.naturalWidth > 300)")
        assert "summary.png" in page.url
