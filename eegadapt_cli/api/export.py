"""A trained model as one file: safetensors for eegadapt, or ONNX for any runtime."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict

from eegadapt_cli import __version__
from eegadapt_cli.errors import UsageError, require_extra
from eegadapt_cli.model.model_file import SUFFIX
from eegadapt_cli.montage.cap import Cap
from eegadapt_cli.preprocessing.streaming import open_windows
from eegadapt_cli.progress import notice, track
from eegadapt_cli.store.records import Run
from eegadapt_cli.store.runs import Runs
from eegadapt_cli.store.workspace import Location, Workspace
from eegadapt_cli.study.lookup import find_run

if TYPE_CHECKING:
    from eegadapt_cli.model.trained import TrainedModel


class ModelDescription(TypedDict):
    """What a model takes and gives, and where it came from."""

    channels: list[str]
    sfreq: float
    n_times: int
    unit: str
    band: list[float | None]
    notch: list[float]
    classes: list[str]
    targets: list[str]
    balanced_accuracy: float | None
    run: str
    cell: str
    weights: str
    simulated: bool
    licence: str | None
    sharing: str | None
    eegadapt: str


class Exported(ModelDescription):
    file: str
    difference: NotRequired[float]  # ONNX: from the run's probabilities, on random windows


def export(
    run: str,
    out: str | PathLike[str],
    *,
    like: Any = None,
    montage: str | PathLike[str] | None = None,
    workspace: Location = None,
) -> Exported:
    """Write a run as one file.

    Parameters
    ----------
    run : str
        A run id or a cell.
    out : path
        A `.safetensors` file holds the whole model, for `predict` and `load_model`. An `.onnx`
        file takes preprocessed windows of one cap, and runs without eegadapt.
    like : path, mne.io.Raw or mne.Epochs, optional
        A recording whose cap the ONNX file takes, or whose matrix the model file holds too.
    montage : str or path, optional
        Positions for `like`.
    workspace : path, optional
        By default `$EEGADAPT_WORKSPACE`, else `./eegadapt-workspace`.

    Returns
    -------
    dict
        The model's `channels`, `sfreq` in Hz, `classes`, `balanced_accuracy`, `licence` and
        more, with `file`.
    """
    path = Path(out).expanduser()
    onnx = path.suffix.lower() == ".onnx"
    if not onnx and path.suffix.lower() != SUFFIX:
        raise UsageError(f"End --out with {SUFFIX} or .onnx, not '{path.name}'.")
    for module in ("onnx", "onnxscript", "onnxruntime") if onnx else ():
        require_extra(module, "onnx", "An ONNX file")
    stored = Runs(Workspace.at(workspace))
    record = find_run(stored, run)

    from eegadapt_cli.store.trained import load_run

    with track("Exporting"):
        model = load_run(stored, record)
        model.card = model.card.measured(stored.predictions(record))
        model.card.tell_caveats()
        config = model.config
        if like is not None:
            cap = open_windows(like, config.preprocessing, config.sfreq, montage=montage).cap
        else:
            cap = model.cap if onnx else config.caps[0]
        description = _describe(record, model, cap)
        exported: Exported = {**description, "file": str(path)}
        if onnx:
            exported["difference"] = _write_onnx(model, cap, description, path)
        else:
            if reason := model.adapter.refusal([cap]):
                raise UsageError(reason)
            model.adapter.store(cap)
            model.save(path)
    if model.card.sharing:
        notice(f"Licence of the weights: {model.card.licence}. {model.card.sharing}")
    return exported


def _write_onnx(model: "TrainedModel", cap: Cap, description: ModelDescription, out: Path) -> float:
    from eegadapt_cli.model.onnx_file import write_onnx

    personal = model.adapter.is_personal(cap)
    matrix = None if personal else model.cap_matrix(cap)
    shape = (len(cap.channels), description["n_times"])
    difference = write_onnx(model, matrix, shape, description, out)
    if personal:
        notice(
            "The file's second input is the person's matrix. "
            f"`eegadapt predict {model.card.run} FILE --save-matrix FILE.npz` writes it."
        )
    return difference


def _describe(run: Run, model: "TrainedModel", cap: Cap) -> ModelDescription:
    config, card = model.config, model.card
    return {
        "channels": list(cap.names),
        "sfreq": config.sfreq,
        "n_times": round(config.preprocessing.window * config.sfreq),
        "unit": "V",
        "band": list(config.preprocessing.band),
        "notch": list(config.preprocessing.notch),
        "classes": list(model.classes),
        "targets": list(config.target.names),
        "balanced_accuracy": card.balanced_accuracy,
        "run": run.id,
        "cell": run.spec.cell,
        "weights": card.weights,
        "simulated": card.simulated,
        "licence": card.licence,
        "sharing": card.sharing,
        "eegadapt": __version__,
    }
