"""`eegadapt fetch`."""

from typing import Annotated

import typer

from eegadapt_cli.cli.options import (
    DATASETS,
    MODELS,
    Format,
    FormatOption,
    WorkspaceOption,
    completer,
)
from eegadapt_cli.cli.output import print_data, print_text


def command(
    names: Annotated[
        list[str],
        typer.Argument(
            metavar="NAME",
            help="Built-in datasets and models.",
            autocompletion=completer(DATASETS, MODELS),
        ),
    ],
    subjects: Annotated[
        str | None,
        typer.Option("--subjects", metavar="1-10,15", help="Only these subjects of a dataset."),
    ] = None,
    format: FormatOption = Format.table,
    workspace: WorkspaceOption = None,
) -> None:
    """Download datasets and pretrained weights.

    Files are verified, and the same command resumes after an interruption. Datasets go to
    MNE's data folder ($MNE_DATA, else ~/mne_data), weights to the Hugging Face cache.

    \b
    Example:
      eegadapt fetch physionet cbramod --subjects 1-10
    """
    from eegadapt_cli.api.fetch import fetch

    rows = fetch(names, subjects=subjects, workspace=workspace)
    if print_data(format, rows):
        return
    for row in rows:
        files = "1 file" if row["files"] == 1 else f"{row['files']} files"
        print_text(f"{row['name']}: {files}, {row['bytes'] / 1e6:,.1f} MB", "bold")
        for field in ("path", "revision", "licence", "sharing", "citation"):
            if value := row.get(field):
                print_text(f"  {field:<9}{value}")
