from pathlib import Path
from typing import Annotated

import typer

from eegadapt_cli.cli.options import (
    Format,
    FormatOption,
    MontageOption,
    RunArgument,
    WorkspaceOption,
)
from eegadapt_cli.cli.output import print_data, print_text


def command(
    run: RunArgument,
    out: Annotated[Path, typer.Option(metavar="FILE.onnx", help="Where to write the model.")],
    like: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Export for this recording's cap, not the training one."),
    ] = None,
    montage: MontageOption = None,
    format: FormatOption = Format.table,
    workspace: WorkspaceOption = None,
) -> None:
    """Write a trained model as one ONNX file.

    It holds adapter, scaling, encoder and head, and runs without eegadapt.

    \b
    Example:
      eegadapt export mylab/cbramod/ssi/probe --out model.onnx
    """
    from eegadapt_cli.api.export import export

    about = export(run, out, like=like, montage=montage, workspace=workspace)
    if not print_data(format, about, [about]):
        print_text(
            f"Wrote {about['file']}.\n"
            f"Input: filtered windows in volts, {about['n_times']} samples at {about['sfreq']:g} Hz"
            f" of {', '.join(about['channels'])}.\n"
            f"Output: probabilities of {', '.join(about['classes'])}."
        )
