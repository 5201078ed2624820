"""Class probabilities for new recordings."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from eegadapt_cli.preprocessing.streaming import Stream, open_windows
from eegadapt_cli.errors import UsageError
from eegadapt_cli.model.calibration import check_calibration, signals_for
from eegadapt_cli.study.lookup import find_run
from eegadapt_cli.model.coverage import check_reach
from eegadapt_cli.progress import track
from eegadapt_cli.atomic import new_file
from eegadapt_cli.store.runs import Runs
from eegadapt_cli.store.workspace import Location, Workspace
from eegadapt_cli.model.config import read_blueprint
from eegadapt_cli.training.problem import recipe_of


def predict(
    run: str,
    recordings: Any,
    *,
    calibration: Any = (),
    montage: str | PathLike[str] | None = None,
    channels: str | Iterable[str] | None = None,
    unit: str | None = None,
    save_matrix: str | PathLike[str] | None = None,
    device: str = "auto",
    workspace: Location = None,
) -> list[dict[str, Any]]:
    """Return a row per window: `file`, `onset`, `label` and `probabilities` by class.

    `run` is a run id or a cell. `recordings` and `calibration` are each a path, an MNE `Raw` or
    `Epochs`, or a list of them. With `calibration`, all are taken to be of one person.
    """
    stored = Runs(Workspace.at(workspace))
    record = find_run(stored, run)
    blueprint, recipe = read_blueprint(stored, record), recipe_of(record.spec)
    sources, calibration = _listed(recordings), _listed(calibration)
    if not sources or (save_matrix is not None and len(sources) > 1):
        raise UsageError("Give at least one recording, and with --save-matrix exactly one.")
    if save_matrix is not None and Path(save_matrix).suffix.lower() != ".npz":
        raise UsageError(f"--save-matrix names a file to write, ending in .npz, not {save_matrix}.")
    check_calibration(recipe, blueprint, len(calibration))

    def opened(source: Any) -> Stream:
        return open_windows(
            source,
            blueprint.preprocessing,
            blueprint.sfreq,
            montage=montage,
            unit=unit,
            channels=channels,
        )

    streams = list(map(opened, sources))
    for cap, name in {stream.cap: stream.name for stream in streams}.items():
        check_reach(name, cap, blueprint.recorded)
    signals = signals_for(recipe, streams, list(map(opened, calibration * recipe.per_subject)))

    from eegadapt_cli.store.trained import Trained, tell_controls
    from eegadapt_cli.training.hardware import computing, device_named

    tell_controls(record)
    rows = []
    with computing(), track("Predicting", sum(len(each.onsets) for each in streams)) as advance:
        model = Trained(stored, [record], device_named(device))
        matrices = model.matrices(signals)
        for source, stream, matrix in zip(sources, streams, matrices, strict=False):
            name = str(source) if isinstance(source, str | PathLike) else stream.name
            [probabilities] = model.probabilities(stream.blocks(), matrix, advance)
            rows += _rows(name, stream.onsets, probabilities, blueprint.classes)
    if save_matrix is not None:
        with new_file(Path(save_matrix)) as temporary, temporary.open("wb") as file:
            source, target = streams[0].cap.names, blueprint.target.names
            np.savez(file, matrix=matrices[0].cpu().numpy(), source=source, target=target)
    return rows


def _listed(sources: Any) -> list[Any]:
    return list(sources) if isinstance(sources, list | tuple) else [sources] * (sources is not None)


def _rows(
    name: str, onsets: Iterable[float], probabilities: np.ndarray, classes: Sequence[str]
) -> list[dict[str, Any]]:
    return [
        {
            "file": name,
            "onset": float(onset),
            "label": classes[row.argmax()],
            "probabilities": dict(zip(classes, row.tolist(), strict=True)),
        }
        for onset, row in zip(onsets, probabilities, strict=True)
    ]
