from collections import Counter
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated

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
from eegadapt_cli.cli.output import Row, fits, print_data, print_table, print_text
from eegadapt_cli.grouping import grouped

if TYPE_CHECKING:
    from eegadapt_cli.api.predict import WindowPrediction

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
        for file, own in grouped(windows, lambda window: window["file"]).items():
            _print_file(file, own)


def _print_file(file: str, windows: list["WindowPrediction"]) -> None:
    """Print how far to trust a file's predictions, their sum by class, and its first windows."""
    from eegadapt_cli.analysis.labels import counted

    first = windows[0]
    print_text(f"{file}: {counted(len(windows), 'window')}", "bold")
    if (expected := first["expected_accuracy"]) is not None:
        print_text(f"Expected balanced accuracy on this cap: {expected:.1%}.")
    elif first["probabilities"]:
        print_text("The accuracy on this cap is not known.", "yellow")
    if first["seen_in_training"]:
        print_text("The model was trained on this recording.", "yellow")
    if first["out_of_distribution"]:
        print_text("This recording is unlike the training data.", "yellow")
    print_text("")
    if first["probabilities"]:
        print_table(_class_rows(windows), right=("share",))
    cut = len(windows) > MOST_ROWS
    notes = [f"The first {MOST_ROWS} windows are shown."] if cut else []
    shown = windows[:MOST_ROWS]
    rows = list(map(_all_classes, shown))
    if first["probabilities"] and not fits(rows):
        rows = [_likeliest_classes(window, 2) for window in shown]
        rows = rows if fits(rows) else [_likeliest_classes(window, 1) for window in shown]
        notes.append("--format csv gives every probability.")
    elif cut:
        notes.append("--format csv gives them all.")
    print_table(rows, notes=[" ".join(notes)] if notes else [])


def _class_rows(windows: list["WindowPrediction"]) -> list[Row]:
    votes = Counter(window["label"] for window in windows)
    return [
        {
            "class": name,
            "windows": votes[name],
            "share": f"{votes[name] / len(windows):.0%}",
            "mean probability": fmean(window["probabilities"][name] for window in windows),
        }
        for name in sorted(windows[0]["probabilities"], key=lambda name: -votes[name])
    ]


def _all_classes(window: "WindowPrediction") -> Row:
    probabilities = {f"p({name})": value for name, value in window["probabilities"].items()}
    return {"onset (s)": window["onset"], "label": window["label"], **probabilities}


def _likeliest_classes(window: "WindowPrediction", count: int) -> Row:
    ranked = sorted(window["probabilities"].items(), key=lambda item: -item[1])
    row: dict[str, object] = {"onset (s)": window["onset"]}
    for titles, values in zip((("label", "p"), ("second", "its p")), ranked[:count], strict=False):
        row |= zip(titles, values, strict=True)
    return row
