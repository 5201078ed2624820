import base64
import csv
import re
import shlex
import shutil
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
import typer
from made_runs import exact, made, paper_grid, seeds, store
from markdown_it import MarkdownIt

from eegadapt_cli.cli.app import app
from eegadapt_cli.datasets.record import Dataset
from eegadapt_cli.identity import digest
from eegadapt_cli.preprocessing.config import Preprocessing
from eegadapt_cli.store.datasets import save_dataset
from eegadapt_cli.store.workspace import Workspace

LABELS = ("<b>", "=1+1", "50%_a", "$x$", "[red]", "$\\no{^$", "a|b*c*", "é χ 脑")


class Page(HTMLParser):
    """A page's text, tags and table rows, and the strings in its figures."""

    def __init__(self, html):
        super().__init__()
        self.text, self.tags, self.rows, self.drawn, self.links = "", set(), [], [], []
        self.in_cell = False
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]
        if tag == "tr":
            self.rows.append([])
        elif tag == "td":
            self.in_cell = True
            self.rows[-1].append("")
        elif tag == "img" and dict(attrs)["src"].startswith("data:"):
            svg = ElementTree.fromstring(base64.b64decode(dict(attrs)["src"].partition(",")[2]))
            self.drawn += [node.text for node in svg.iterfind(".//{*}text")]

    def handle_endtag(self, tag):
        self.in_cell &= tag != "td"

    def handle_data(self, data):
        self.text += data
        if self.in_cell:
            self.rows[-1][-1] = f"{self.rows[-1][-1]} {data}".strip()


@pytest.fixture
def report(cli, tmp_path):
    def report(name, *options):
        cli("report", "--out", tmp_path / name, *options)
        return (tmp_path / name).read_text(encoding="utf-8")

    return report


@pytest.fixture
def hostile(cli):
    counts = [[3 * (i == j) + 1 for j in range(len(LABELS))] for i in range(len(LABELS))]
    odd = {"dataset": LABELS[0], "classes": LABELS, "test": dict.fromkeys(LABELS, counts)}
    runs = [made(adapter=label, regime=r, **odd) for label in LABELS for r in ("probe", "sft")]
    store(cli.workspace, runs, source=LABELS, placed=False)


def test_html_has_every_part_and_loads_nothing(cli, report):
    simulated = {"simulated": True}
    people = exact(0.73, "a") | exact(0.77, "b") | exact(0.75, "cd")
    store(
        cli.workspace,
        [
            *seeds([0.7, 0.8], test=people, adapter="riemannian", **simulated),
            *seeds([0.6, 0.6], **simulated),
            *seeds([0.5, 0.6], regime="sft", **simulated),
            made(adapter="conv1d", status="failed", **simulated),
            made(0.55, adapter="riemannian", weights="random", **simulated),
            made(0.9, model="tangent", regime="logistic", weights="none", **simulated),
        ],
    )
    html = report("report.html")
    page = Page(html)
    assert all(link.startswith(("data:", "#")) for link in page.links)
    assert not {"script", "link"} & page.tags
    assert re.findall(r'<img [^>]*alt="(\w+)', html) == [
        "seeds", "probe", "curves", "confusion", "subjects", "matrices",
    ]  # fmt: skip
    for words in ("Simulated data", "Untrained encoder", "unlabelled windows", "became NaN"):
        assert words in page.text
    assert "riemannian ★" in page.drawn
    control = next(row for row in page.rows if row[:1] == ["cbramod probe"])
    assert [cell.split()[:2] for cell in control[3:]] == [
        ["▲", "+25.0"], ["▲", "+20.0"], ["▼", "−15.0"],
    ]  # fmt: skip
    assert "--model eegnet" in page.text
    assert report("again.html") == html


def test_one_run_of_one_subject_and_a_damaged_matrix(cli, tmp_path):
    run = made(test=exact(0.5, "a"), regime="ridge")
    store(cli.workspace, [run, made(dataset="other", status="missing")])
    (cli.workspace / "runs" / run.id / "mixing.json").write_text("{}")
    assert "Left out the scalp map" in cli("report", "--out", tmp_path / "r.html").stderr
    assert "Learning curves" not in (tmp_path / "r.html").read_text(encoding="utf-8")


def test_labels_stay_text_in_html_and_its_figures(hostile, report):
    page = Page(report("report.html"))
    adapters = {row[2] for row in page.rows if row[1:2] == ["sft"]}
    assert adapters == set(LABELS)
    assert set(LABELS) <= set(page.drawn)
    assert "on <b>" in page.text


def test_labels_stay_text_in_markdown(hostile, report, tmp_path):
    page = Page(MarkdownIt().enable("table").render(report("my report%.md")))
    assert {row[2] for row in page.rows if row[1:2] == ["sft"]} == set(LABELS)
    assert not {"b", "em"} & page.tags
    assert len(page.links) == 6 and all((tmp_path / link).is_file() for link in page.links)


def test_csv_has_a_row_per_cell_and_no_formula(hostile, report, tmp_path):
    rows = list(csv.DictReader(report("report.csv", "--figures", "PDF").splitlines()))
    assert {row["adapter"] for row in rows} == {*LABELS, "'=1+1"} - {"=1+1"}
    assert [float(row["mean"]) for row in rows] == pytest.approx([4 / 11] * 16)
    figures = (tmp_path / "report-figures").iterdir()
    assert [path.read_bytes()[:4] for path in figures] == [b"%PDF"] * 6


def test_latex_escapes_labels_and_compiles(hostile, report, tmp_path):
    tex = report("report.tex")
    for escaped in (r"\textless{}b\textgreater{}", r"50\%\_a", r"\$x\$", "{[}red{]}"):
        assert escaped in tex
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "report.tex"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)


def prepare_as(cli, name, paper):
    empty = {"preprocessing": Preprocessing(window=4), "classes": (), "recordings": ()}
    save_dataset(
        Workspace(cli.workspace), Dataset(name=name, id=digest(name), paper=paper, **empty)
    )


def test_published_figures_stand_only_beside_comparable_runs(cli, report):
    for name, paper in (("physionet", True), ("faced", True), ("bcic2a", False)):
        prepare_as(cli, name, paper)
    sft = {"dataset": "physionet", "regime": "sft"}
    store(
        cli.workspace,
        [
            made(0.6, reference="recorded", **sft),
            made(0.7, reference="recorded", adapter="conv1d", **sft),
            made(weights="random", **sft),
            made(model="bendr", adapter="conv1d", epochs=2, **sft),
            made(model="luna", adapter="riemannian", **sft),
            made(0.5, model="eegpt", adapter="conv1d", dataset="physionet"),
            made(dataset="faced"),
            made(dataset="bcic2a"),
        ],
    )
    text = report("report.md")
    section = text[text.index("## Best per model") :].split("\n## ")[0]
    page = Page(MarkdownIt().enable("table").render(section))
    assert {(row[0], row[1]): row[5:] for row in page.rows if any(row[5:])} == {
        ("physionet", "cbramod"): ["61.0 (ssi, sft)", "60.0", "−1.0"],
        ("physionet", "eegpt"): ["53.6 (native, probe)", "50.0", "−3.6"],
        ("physionet", "luna"): ["not comparable [A]", "", ""],
        ("faced", "cbramod"): ["not comparable [C]", "", ""],
    }
    assert "train mode" in page.text


def test_the_commands_to_reproduce_are_ones_that_train_takes(cli, report):
    fields = {"dataset": "my lab", "weights": "random", "bridge": True, "batch_size": 8}
    store(
        cli.workspace,
        [
            made(adapter=adapter, lr=lr, search=[("lr", (0.1, 0.2))], seed=2, **fields)
            for adapter in ("omneeg", "ssi")
            for lr in (0.1, 0.2)
        ],
    )
    (line,) = re.findall("^eegadapt train (.*)", report("report.md"), re.MULTILINE)
    train = typer.main.get_command(app).commands["train"]
    given = train.make_context("train", shlex.split(line)).params
    wanted = {**fields, "seeds": 3, "adapter": "omneeg,ssi", "lr": "0.1,0.2"}
    assert {name: given[name] for name in wanted} == wanted


def test_wrong_requests(cli, tmp_path):
    assert ".html, .md, .tex, .csv" in cli.error("report", "--out", tmp_path / "r.docx", code=2)
    assert "pdf, svg" in cli.error("report", "--figures", "gif", code=2)
    assert "no finished runs" in cli.error("report", "--out", tmp_path / "r.html")
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_papers_grid(cli, report):
    store(cli.workspace, paper_grid(15))
    summary = cli.json("stats")
    assert (len(summary["cells"]), len(summary["comparisons"]), summary["gaps"]) == (230, 50, [])
    assert "3,450 finished runs" in report("report.html")
