"""Predictions for new recordings, by a stored run or a model file."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from eegadapt_cli.adapters.registry import Recipe
from eegadapt_cli.api.predict_files import Files
from eegadapt_cli.api.predicted import Predicted, RecordingPrediction, WindowPrediction
from eegadapt_cli.atomic import new_file
from eegadapt_cli.errors import UsageError, listed
from eegadapt_cli.evaluation.task import Classification
from eegadapt_cli.io.description import Names, Renames
from eegadapt_cli.model.config import ModelConfig
from eegadapt_cli.model.inputs import EventChoice, Reader, as_list
from eegadapt_cli.model.model_file import SUFFIX, ModelFile
from eegadapt_cli.model.prefetch import computed_meanwhile
from eegadapt_cli.overwriting import matrix_file
from eegadapt_cli.progress import notice
from eegadapt_cli.store.model_parts import read_adapter, read_config, with_findings
from eegadapt_cli.store.runs import Runs
from eegadapt_cli.store.workspace import Location, Workspace
from eegadapt_cli.study.lookup import find_run

if TYPE_CHECKING:
    from eegadapt_cli.model.trained import TrainedModel


def predict(
    run: str | PathLike[str],
    recordings: Any,
    *,
    per: str = "window",
    events: EventChoice = None,
    stride: float | None = None,
    annotations: str | PathLike[str] | None = None,
    plot: str | PathLike[str] | None = None,
    background: str | None = None,
    calibration: Any = (),
    montage: str | PathLike[str] | None = None,
    channels: str | Iterable[str] | None = None,
    unit: str | None = None,
    names: Names = None,
    rate: float | None = None,
    rename: Renames = None,
    reject: str | float | None = None,
    force: bool = False,
    save_matrix: str | PathLike[str] | None = None,
    device: str = "auto",
    workspace: Location = None,
) -> list[WindowPrediction] | list[RecordingPrediction]:
    """Predict a class or a number for new recordings, or for each of their windows.

    Parameters
    ----------
    run : str or path
        A run id, a cell, or a `.safetensors` model file, which needs no workspace.
    recordings : path, mne.io.Raw, mne.Epochs, or a list of them
        A file or `Raw` is cut as in training: at events, or else tiled. Each epoch gives a window.
    per : {"window", "recording"}
        What a row is for. A recording's answer is the mean over its windows.
    events : str, path, or a list of them, optional
        The events to predict at, or a file of events for each recording.
    stride : float, optional
        Seconds between windows. By default as in training.
    annotations : path, optional
        A `.fif`, `.txt` or `.csv` file for the intervals, which `mne.read_annotations` opens.
        `{name}` in it stands for each recording's name.
    plot : path, optional
        A `.png`, `.svg` or `.pdf` file for the hypnogram or timeline. It takes `{name}` too.
    background : str, optional
        The class that gets no intervals. By default that of `prepare`.
    calibration : like `recordings`
        Unlabelled recordings, for an adapter that is fitted to each person. With them, all
        recordings count as one person's.
    montage : str or path, optional
        An MNE montage or a position file.
    channels : str or list of str, optional
        Use only these.
    unit : {"V", "mV", "uV", "nV"}, optional
        The unit of the stored numbers, if the file is wrong.
    names, rate, rename
        As for `prepare`. By default as in training, for files that need them.
    reject : float, "auto" or "none", optional
        The amplitude in microvolts above which a window is an artifact. By default as in training.
    force : bool
        Predict even where the accuracy is unknown, or not above chance.
    save_matrix : path, optional
        An `.npz` file for the matrix of the one recording.
    device : str
        `auto`, `cpu`, `mps`, `cuda` or `cuda:N`.
    workspace : path, optional
        By default `$EEGADAPT_WORKSPACE`, else `./eegadapt-workspace`.

    Returns
    -------
    list of dict
        A row per window: `file`, `onset` in seconds, `label`, `probabilities` by class,
        `expected_accuracy` or `expected_mae` on its cap, with its 95% interval from `expected_low`
        to `expected_high`, `seen_in_training`, `out_of_distribution`, and its `event` if it has
        one. A row per recording has the number of `windows` in place of `onset`, and
        `window_accuracy`, `window_mae`, `window_low` and `window_high`.
    """
    check_per(per)
    found = predict_each(
        run,
        recordings,
        Reader(
            montage=montage,
            channels=channels,
            unit=unit,
            names=names,
            rate=rate,
            rename=rename,
            reject=reject,
            events=events,
            stride=stride,
        ),
        annotations=annotations,
        plot=plot,
        background=background,
        calibration=calibration,
        force=force,
        save_matrix=save_matrix,
        device=device,
        workspace=workspace,
    )
    if per == "recording":
        return answers(found)
    return [row for each in found for row in each.windows()]


def check_per(per: str) -> None:
    if per not in ("window", "recording"):
        raise UsageError(f"--per takes window or recording, not {per!r}.")


def answers(found: list[Predicted]) -> list[RecordingPrediction]:
    """Return each recording's answer, and tell how sure the score of such answers is."""
    if whole := next((each.whole for each in found if each.whole), None):
        notice(f"With one answer per recording, the model scores {whole.accuracy}.")
        if short := [each.file for each in found if not whole.holds_for(each.seconds)]:
            notice(
                f"That was on recordings of about {whole.seconds:.0f} s, and does not hold for "
                f"those under half as long: {listed(short)}."
            )
    return [each.answer() for each in found]


def predict_each(
    run: str | PathLike[str],
    recordings: Any,
    reader: Reader,
    *,
    annotations: str | PathLike[str] | None,
    plot: str | PathLike[str] | None,
    background: str | None,
    calibration: Any,
    force: bool,
    save_matrix: str | PathLike[str] | None,
    device: str,
    workspace: Location,
) -> list[Predicted]:
    """Return the predictions of each recording, and write the files. See `predict`."""
    found, sources = _find(fspath(run), workspace), as_list(recordings)
    config = found.config
    if save_matrix is not None and len(sources) != 1:
        raise UsageError("With --save-matrix, give exactly one recording.")
    matrix_path = None if save_matrix is None else matrix_file("--save-matrix", save_matrix)
    classes = config.task.classes if isinstance(config.task, Classification) else ()
    if background is not None and background not in classes:
        raise UsageError(
            f"--background names a class of the model, which has {listed(classes) or 'none'}."
        )
    others = [*as_list(calibration), *as_list(reader.events)]
    files = Files.plan(annotations, plot, sources, others, classes)
    windows, unlabelled = reader.for_model(config, found.recipe, recordings, calibration)

    with computed_meanwhile(windows) as windows:
        model = found.load().on(device)
    model.card.tell_caveats()
    routed = model.routed(windows, unlabelled, force=force)
    values, verdicts = model.judged(sources, windows, routed)
    predicted = []
    for at, (each, readout) in enumerate(zip(windows.recordings, routed.readouts, strict=True)):
        as_tested = readout.accuracy is model.card.accuracy_on(0) and not each.slid
        own = Predicted(
            each.name,
            classes,
            values[windows.recording_index == at],
            np.array(each.onsets, float),
            np.array(each.onsets if each.starts is None else each.starts, float),
            config.preprocessing.window,
            verdicts[at],
            events=None if each.events is None else tuple(each.events),
            trials=bool(each.events and not each.slid and config.preprocessing.locked is not False),
            background=background or model.card.background,
            diagnosis=config.labels_per_subject,
            whole=model.card.per_recording if as_tested else None,
        )
        predicted.append(own)
    files.write(predicted, model.card)
    if matrix_path is not None:
        with new_file(matrix_path) as temporary, temporary.open("wb") as file:
            source, target = windows.recordings[0].cap, model.config.target.names
            matrix = routed.whole_matrix(0, source)
            np.savez(file, matrix=matrix, source=source.names, target=target)
    return predicted


@dataclass(frozen=True)
class _Found:
    """Enough of a model to check the recordings, before torch is imported for `load`."""

    config: ModelConfig
    recipe: Recipe
    load: Callable[[], "TrainedModel"]


def _find(name: str, workspace: Location) -> _Found:
    if name.lower().endswith(".onnx"):
        raise UsageError(
            f"predict does not run ONNX files. Export the run with --out model{SUFFIX} for it."
        )
    if name.lower().endswith(SUFFIX):
        file = ModelFile.open(Path(name))

        def from_file() -> "TrainedModel":
            from eegadapt_cli.model.loading import model_from_file

            return model_from_file(file)

        return _Found(file.config, file.adapter.recipe, from_file)
    stored = Runs(Workspace.at(workspace))
    run = find_run(stored, name)

    def from_run() -> "TrainedModel":
        from eegadapt_cli.store.trained import load_run

        return load_run(stored, run, measured=True)

    config = with_findings(stored, run, read_config(stored, run))
    return _Found(config, read_adapter(stored, run).recipe, from_run)
