import csv
import re
import shutil
import subprocess
from html.parser import HTMLParser
from itertools import product

import numpy as np
import pytest
from markdown_it import MarkdownIt

from pipeline.report.latex_text import escape
from tests.report.stored import report, run, study

NAMES = [
    r"a_b & 50% #1 $x$ \input{x} ~^",
    "=1+1",
    "<script>alert(1)</script> &amp;",
    "[x](y) *y* `z` | _u_ --",
    "β-VAE café 形状",
]


def hostile(**options):
    runs = [
        run({"mig": seed / 10 - n, "level": name, "dmig": {"status": "skipped", "reason": name}}, name, seed)
        for n, name in enumerate(NAMES)
        for seed in range(3)
    ]
    return report(runs, caption=NAMES[0], notes=NAMES, **options)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.links = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [
            value for name, value in attrs if name in ("src", "srcset") or (tag, name) == ("link", "href")
        ]

    def handle_data(self, data):
        self.texts.append(data)


def test_names_stay_text_in_html_which_loads_nothing():
    made = hostile(figures=None)
    page = Page(made.text("index.html"))
    assert set(NAMES) <= set(page.texts)
    assert made.text("index.html").count("<script") == 1 and "img" in page.tags
    assert all(link.startswith("data:") for link in page.links)


@pytest.mark.parametrize("options", [{}, {"columns": ["encoder"]}])
def test_names_stay_text_in_markdown(options):
    page = Page(MarkdownIt().enable("table").render(hostile(**options).text()))
    assert set(NAMES) <= set(page.texts)
    assert page.tags == {"p", "table", "thead", "tbody", "tr", "th", "td", "strong", "sup"}


def test_names_stay_text_in_a_spreadsheet_and_numbers_stay_numbers():
    with (hostile().folder / "table.csv").open(encoding="utf-8", newline="") as file:
        row = next(row for row in csv.DictReader(file) if "1+1" in row["encoder"])
    assert (row["encoder"], float(row["mean"])) == ("'=1+1", pytest.approx(-0.9))


@pytest.mark.parametrize(
    ("text", "source"),
    [
        ("a_b&%#$", r"a\_b\&\%\#\$"),
        (r"\x{<>}", r"\textbackslash{}x\{\textless{}\textgreater{}\}"),
        ("[1] --\n", "{[}1] -{}- "),
        ("β e\u0301 形", r"$\beta$ \'{e} {[}U+5F62]"),
    ],
)
def test_latex_escapes(text, source):
    assert escape(text) == source


def compiled(made):
    """Fails on an error, or if anything sticks out of the page."""
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    paper = r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{table.tex}\end{document}"
    (made.folder / "paper.tex").write_text(paper)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=made.folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert not re.search("Overfull|too large", done.stdout), done.stdout[-2000:]


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"columns": ["encoder"]}, {"rows": []}])
def test_hostile_names_compile(options):
    compiled(hostile(**options))


@pytest.mark.slow
def test_every_character_of_the_first_scripts_compiles():
    text = " ".join(map(chr, range(1, 0x500)))
    compiled(report([run({"mig": 0.5}, "a/very/long/path/" * 9)], notes=[text]))


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"columns": ["world.rho"]}])
def test_thousands_of_cells_are_all_there_and_compile(options):
    values = np.random.default_rng(0).random((30, 100))
    runs = [
        run({"mig": x}, world__rho=i / 100, encoder__noise=j / 100) for (i, j), x in np.ndenumerate(values)
    ]
    made = report(runs, digits=6, figures=None, **options)
    assert sorted(float(entry["mean"]) for entry in made.entries) == sorted(values.ravel())
    expected = sorted(f"{value:.6f}" for value in values.ravel())
    for name in ("table.tex", "table.md", "index.html"):
        table = re.sub('(?s)<div id="headline">.*?</div>', "", made.text(name))  # it quotes some values
        assert sorted(re.findall(r"\b0\.\d{6}\b", table)) == expected
    compiled(made)


def calibrated_study(**options):
    """Two methods with long names, by a weight, a seed and a step, with every kind of score and line."""
    rng = np.random.default_rng(0)
    levels = {"chance": -0.01, "ideal": 1.0, "low": 0.1, "high": 0.9}
    values = {
        fields: {
            score: {"value": rng.normal(), **levels} for score in ("mig", "dmig", "dci_d", "error", "used")
        }
        | {"level": str(rng.choice(["none", "problem", "global"]))}
        for fields in product(
            ["BETA-TCVAE WIDE MMM", "a_method_with_a_name_that_goes_on_and_on"],
            [1, 2.5e-05],
            range(3),
            [1, 2],
        )
    }
    return report(study(values), **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"differences": True, "step": "all", "digits": 5},
        {"rows": ["score"], "published": [{"scores": {"mig": 0.25}}], "source": "Doe (2020)"},
        {"rows": ["run.method", "run.beta", "run.step", "score"]},
        {"select": "run.beta,run.step", "by": "mig"},
        {"select": "run.beta", "by": "mig", "columns": ["run.method"]},
    ],
)
def test_every_kind_of_table_compiles_and_fits(options):
    compiled(calibrated_study(**options))


def test_latex_prints_how_to_read_the_table_and_keeps_the_settings_as_comments():
    lines = report([run({"mig": 0.5}, world__label="two\nlines")]).text("table.tex").splitlines()
    printed, comments = (
        " ".join(x for x in lines if x.startswith("%") == hidden) for hidden in (False, True)
    )
    assert "higher is better" in printed
    assert all(text in comments and text not in printed for text in ("bins=24", "two lines", "The gap"))
