"""The paper's Table III, and when a cell of ours may stand beside it."""

from collections.abc import Sequence

from eegadapt_cli.analysis.cells import Cell

PAPER = (
    "Channel Adaptation for EEG Foundation Models: A Systematic Benchmark Across Architectures, "
    "Tasks, and Training Regimes"
)

_DATASETS = ("bcic2a", "physionet", "tuev", "faced", "mdd")
# Each model's best test score in percent, with its adapter and regime. Neuro-GPT's on MDD is a
# tie of ssi and riemannian.
_ROWS = {
    "bendr": "34.6 conv1d sft, 53.1 conv1d sft, 30.5 ssi+bridge sft, 19.4 conv1d sft, "
    "84.0 riemannian+bridge sft",
    "neurogpt": "34.3 riemannian sft, 54.5 riemannian sft, 34.4 conv1d probe, 24.6 conv1d sft, "
    "80.0 ssi probe",
    "eegpt": "29.8 native probe, 53.6 native probe, 35.2 native probe, 25.8 conv1d probe, "
    "83.6 native sft",
    "luna": "28.9 omneeg probe, 48.7 riemannian sft, 36.5 ssi sft, 17.0 ssi sft, 81.9 omneeg probe",
    "cbramod": "35.4 native sft, 61.0 ssi sft, 44.0 native sft, 17.5 conv1d sft, 87.6 native sft",
}
_OURS = {("eegpt", "native"): "conv1d"}  # where the paper's name means another adapter here
# Settings that are the paper's own values, or do not change its protocol.
_HARMLESS = {"reference", "sfreq", "scaling", "precision", "revision"}

RECENTRING_CAVEAT = (
    "In the paper's released code, re-centering only rescales the signal, so its advice to "
    "re-centre may only be evidence for ssi."
)
INCOMPARABLE = {
    "A": "Not comparable: in the paper's released code, re-centering only rescales the signal.",
    "B": "Not comparable: the paper's released code computes its harmonics from other angles.",
    "C": "Not comparable: the paper's released code reads eight of FACED's nine classes.",
}
PROTOCOL = (
    "The paper's released code, which may not be what produced its figures, runs frozen encoders "
    "in train mode, passes native data through 128 Hz and gives every model one channel order. "
    "eegadapt does none of these.",
    "Unless the settings say otherwise, eegadapt re-references to the average, runs Neuro-GPT at "
    "250 Hz and z-scores LUNA's input. The paper keeps the recorded reference and uses 256 Hz and "
    "min-max scaling.",
    "BENDR's 20th channel is computed here as in its pretraining.",
    "The paper's EEGPT native includes a learned projection, so it stands beside our conv1d.",
    "On TUEV, the released code validates on subjects that it also trains on. On MDD, it replaces "
    "missing eyes-closed recordings with other tasks: 3,857 windows against about 3,460 here.",
)


def published(cells: Sequence[Cell]) -> tuple[float, Cell | None, str] | str | None:
    """Return the paper's best score for the model of these cells, ours for it, and its name.

    Where that score is not comparable, return the key of INCOMPARABLE; where the paper has no such
    model and dataset, or the cells follow another protocol, None.
    """
    like = [cell for cell in cells if dict(cell.condition.settings).keys() <= _HARMLESS]
    dataset, model, *_ = cells[0].condition
    if not like or cells[0].weights != "hub" or model not in _ROWS or dataset not in _DATASETS:
        return None
    score, adapter, regime = _ROWS[model].split(",")[_DATASETS.index(dataset)].split()
    if dataset == "faced":
        return "C"
    if adapter.startswith(("riemannian", "omneeg")):
        return "B" if adapter == "omneeg" else "A"
    ours = _OURS.get((model, adapter), adapter)
    same = [cell for cell in like if (cell.adapter, cell.condition.regime) == (ours, regime)]
    nearest = max(same, key=_pinned, default=None)
    return float(score) / 100, nearest, f"{adapter}, {regime}"


def _pinned(cell: Cell) -> tuple[bool, int]:
    settings = dict(cell.condition.settings)
    return settings.get("reference") == "recorded", len(settings)
