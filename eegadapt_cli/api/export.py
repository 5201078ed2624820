"""A trained model as one file that runs without eegadapt."""

from os import PathLike
from pathlib import Path
from typing import Any

from eegadapt_cli import __version__
from eegadapt_cli.adapters.adaptation import Signals
from eegadapt_cli.backbones.registry import MODELS
from eegadapt_cli.preprocessing.streaming import open_windows
from eegadapt_cli.errors import UsageError, require_extra
from eegadapt_cli.study.lookup import find_run
from eegadapt_cli.montage.cap import Cap
from eegadapt_cli.progress import notice, track
from eegadapt_cli.store.records import Run
from eegadapt_cli.store.runs import Runs
from eegadapt_cli.store.workspace import Location, Workspace
from eegadapt_cli.model.config import Blueprint, read_blueprint


def export(
    run: str,
    out: str | PathLike[str],
    *,
    like: Any = None,
    montage: str | PathLike[str] | None = None,
    workspace: Location = None,
) -> dict[str, Any]:
    """Write a run as ONNX, for its training cap or that of the recording `like`.

    Returns the file's metadata, with `file` and `difference`: how far the file's probabilities
    were from the run's in a check on random windows.
    """
    for module in ("onnx", "onnxscript", "onnxruntime"):
        require_extra(module, "onnx", "export")
    path = Path(out).expanduser()
    if path.suffix.lower() != ".onnx":
        raise UsageError(f"export writes ONNX. End --out with .onnx, not '{path.name}'.")
    stored = Runs(Workspace.at(workspace))
    record = find_run(stored, run)
    blueprint = read_blueprint(stored, record)
    if like is not None:
        cap = open_windows(like, blueprint.preprocessing, blueprint.sfreq, montage=montage).cap
    elif len(blueprint.home) == 1:
        cap = blueprint.recorded[0]
    else:
        raise UsageError(
            f"This run was trained on {len(blueprint.home)} caps. Choose one with --like FILE."
        )

    from eegadapt_cli.model.onnx_file import write_onnx
    from eegadapt_cli.store.trained import Trained, tell_controls
    from eegadapt_cli.training.hardware import computing, device_named

    tell_controls(record)
    about = _metadata(record, blueprint, cap)
    with computing(), track("Exporting"):
        model = Trained(stored, [record], device_named("cpu"))
        personal = model.recipe.per_subject
        matrix = None if personal else model.matrices([Signals("", cap, tuple)])[0]
        difference = write_onnx(model, matrix, (len(cap.channels), about["n_times"]), about, path)
    if personal:
        notice(
            "The file's second input is the person's matrix. "
            f"`eegadapt predict {record.id} FILE --save-matrix FILE.npz` writes it."
        )
    if about["sharing"]:
        notice(f"Licence of the weights: {about['licence']}. {about['sharing']}")
    return about | {"file": str(path), "difference": difference}


def _metadata(run: Run, blueprint: Blueprint, cap: Cap) -> dict[str, Any]:
    checkpoint = None if run.spec.weights == "random" else MODELS[run.spec.model].checkpoint
    return {
        "channels": list(cap.names),
        "sfreq": blueprint.sfreq,
        "n_times": round(blueprint.preprocessing.window * blueprint.sfreq),
        "unit": "V",
        "band": list(blueprint.preprocessing.band),
        "notch": list(blueprint.preprocessing.notch),
        "classes": list(blueprint.classes),
        "targets": list(blueprint.target.names),
        "run": run.id,
        "cell": run.spec.cell,
        "weights": run.weights_id,
        "simulated": run.simulated,
        "licence": checkpoint and checkpoint.licence,
        "sharing": checkpoint and checkpoint.sharing,
        "eegadapt": __version__,
    }
