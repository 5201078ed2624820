"""From results to the text of a report and the files of its figures."""

import re
from pathlib import Path

from eegadapt_cli.analysis.results import Results
from eegadapt_cli.analysis.summary import Summary
from eegadapt_cli.atomic import new_file
from eegadapt_cli.identity import digest
from eegadapt_cli.progress import notice, track
from eegadapt_cli.reporting.document import Document, Figure, slug
from eegadapt_cli.reporting.drawing import saved, styled
from eegadapt_cli.reporting.sections import ReportBuilder
from eegadapt_cli.reporting.to_html import to_html
from eegadapt_cli.reporting.to_latex import to_latex
from eegadapt_cli.reporting.to_markdown import to_markdown
from eegadapt_cli.store.runs import Runs


def written(
    results: Results,
    summary: Summary,
    store: Runs,
    path: Path,
    figures: str | None,
) -> str | None:
    """Save the figures that belong beside `path`, and return its text, unless it is a table."""
    with styled(), track("Drawing the report"):
        document = ReportBuilder(results, summary, store).document()
        suffix = path.suffix.lower()
        linked = {".md": "svg", ".tex": "pdf"}.get(suffix)
        files = {kind: _save(document, path, kind) for kind in {linked, figures} if kind}
        if suffix == ".md":
            return to_markdown(document, files["svg"])
        if suffix == ".tex":
            return to_latex(document, files["pdf"])
        return to_html(document) if suffix == ".html" else None


def _save(document: Document, path: Path, kind: str) -> dict[Figure, list[str]]:
    """Save every panel, and return their paths from the report's folder."""
    # LaTeX and links need a plain name. The hash keeps it from being another report's.
    plain = re.fullmatch(r"[\w-]+", path.stem, re.ASCII)
    folder = f"{path.stem if plain else slug(path.stem) + digest(path.stem)[:6]}-figures"
    files: dict[Figure, list[str]] = {}
    for number, figure in enumerate(document.figures, 1):
        files[figure] = []
        for index, drawing in enumerate(figure.panels.values(), 1):
            files[figure].append(f"{folder}/{number:02}-{slug(figure.name)}-{index}.{kind}")
            with new_file(path.parent / files[figure][-1]) as temporary:
                temporary.write_bytes(saved(drawing, kind))
    notice(f"The figures are in {path.parent / folder}.")
    return files
