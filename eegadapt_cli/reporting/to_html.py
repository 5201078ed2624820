"""A document as one HTML file that loads nothing else."""

from base64 import b64encode

from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from eegadapt_cli.reporting.document import Document, slug
from eegadapt_cli.reporting.drawing import saved


def to_html(document: Document) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "kind": lambda block: type(block).__name__,
        "slug": slug,
        "embedded": _embedded,
    }
    return environment.get_template("report.html").render(document=document)


def _embedded(figure: Figure) -> str:
    # As images, the figures cannot clash with each other's ids and styles.
    return f"data:image/svg+xml;base64,{b64encode(saved(figure, 'svg')).decode()}"
