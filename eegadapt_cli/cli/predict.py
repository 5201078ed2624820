from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from eegadapt_cli.cli.options import (
    ChannelsOption,
    DeviceOption,
    Format,
    FormatOption,
    MontageOption,
    RejectOption,
    RunArgument,
    UnitOption,
    WorkspaceOption,
)
from eegadapt_cli.cli.output import print_data, print_table
from eegadapt_cli.grouping import grouped

MOST_ROWS = 40  # per file, in a table
PER_FILE = ("expected_accuracy", "seen_in_training", "out_of_distribution")


def command(
    run: RunArgument,
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="Recordings.")],
    calibration: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="Unlabelled recordings of the same person that span the conditions, for runs "
            "that re-centre. Repeatable.",
        ),
    ] = None,
    montage: MontageOption = None,
    channels: ChannelsOption = None,
    unit: UnitOption = None,
    reject: RejectOption = None,
    force: Annotated[
        bool, typer.Option("--force", help="Predict where the accuracy is unknown or at chance.")
    ] = False,
    save_matrix: Annotated[
        Path | None,
        typer.Option(metavar="FILE.npz", help="Write the matrix, as an exported model takes it."),
    ] = None,
    device: DeviceOption = "auto",
    format: FormatOption = Format.table,
    workspace: WorkspaceOption = None,
) -> None:
    """Classify each window of new recordings.

    They may come from another cap, rate or file format than the training data. For another cap
    the head is fitted again, and its accuracy measured. RUN may also be a .safetensors file from
    `export`, which needs no workspace.

    \b
    Examples:
      eegadapt predict model.safetensors new.edf
      eegadapt predict mylab/cbramod/kriging/probe new.edf --format csv
    """
    from eegadapt_cli.api.predict import predict

    windows = predict(
        run,
        files,
        calibration=calibration,
        montage=montage,
        channels=channels,
        unit=unit,
        reject=reject,
        force=force,
        save_matrix=save_matrix,
        device=device,
        workspace=workspace,
    )
    rows: list[dict[str, object]] = [
        {"file": window["file"], "onset": window["onset"], "label": window["label"]}
        | {f"p({name})": value for name, value in window["probabilities"].items()}
        | {name: dict(window)[name] for name in PER_FILE}
        for window in windows
    ]
    if not print_data(format, windows, rows):
        for file, own in grouped(rows, lambda row: str(row["file"])).items():
            _print_file(file, own)


def _print_file(file: str, rows: list[dict[str, object]]) -> None:
    votes = Counter(row["label"] for row in rows).most_common()
    notes = [f"{len(rows)} windows: " + ", ".join(f"{count} {label}" for label, count in votes)]
    if isinstance(rows[0]["label"], float):  # a predicted number has no votes
        notes = [f"{len(rows)} windows."]
    if isinstance(expected := rows[0]["expected_accuracy"], float):
        notes.append(f"Expected balanced accuracy for a new person on this cap: {expected:.1%}.")
    if rows[0]["seen_in_training"]:
        notes.append("The model was trained on this recording.")
    if rows[0]["out_of_distribution"]:
        notes.append("This recording is unlike the training data.")
    if len(rows) > MOST_ROWS:
        notes.append(f"The first {MOST_ROWS} are shown; --format csv gives them all.")
    shown = [
        {key: row[key] for key in row if key not in ("file", *PER_FILE)} for row in rows[:MOST_ROWS]
    ]
    print_table(shown, title=file, notes=notes)
