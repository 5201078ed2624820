"""Whether a new recording's cap sees enough of what a model was trained on."""

from collections.abc import Sequence

from eegadapt_cli.adapters.coverage import by_status, coverage
from eegadapt_cli.adapters.sites import is_located, overlap
from eegadapt_cli.backbones.description import TEN_TWENTY
from eegadapt_cli.errors import UsageError, listed
from eegadapt_cli.montage.cap import Cap
from eegadapt_cli.montage.standard import standard_cap
from eegadapt_cli.progress import notice
from eegadapt_cli.windows import Windows

MOST_LOST = 0.75  # of the 10-20 sites that a training cap reaches


def check_coverage(windows: Windows, trained: Sequence[Cap]) -> None:
    """Say that a cap is not a training cap. Refuse one that misses most of the scalp they cover."""
    for cap, name in {each.cap: each.name for each in windows.recordings}.items():
        _check_cap(name, cap, trained)


def _check_cap(name: str, cap: Cap, trained: Sequence[Cap]) -> None:
    if any(overlap(cap, each) == 1 for each in trained):
        return
    if not all(is_located(channel) for each in (cap, *trained) for channel in each.channels):
        return  # the adapter goes by name then, and says what it lacks
    own = _reached(cap)
    lost, needed = min(
        ((sorted(sites - own, key=TEN_TWENTY.index), sites) for sites in map(_reached, trained)),
        key=lambda pair: len(pair[0]) / max(len(pair[1]), 1),
    )
    if len(lost) > MOST_LOST * len(needed):
        raise UsageError(
            f"{name} has only {listed(cap.names)}, far from {len(lost)} of the {len(needed)} 10-20 "
            "sites that the training cap covers, so its features would mean nothing. Fit on "
            "these channels."
        )
    far = f" It is far from {listed(lost, 19)}, which the training cap covers." if lost else ""
    notice(
        f"A cap of {len(cap.channels)} channels differs from the training cap.{far} "
        "Its features differ too, so fit what reads them again. Classifier does that itself."
    )


def _reached(cap: Cap) -> set[str]:
    sites = by_status(coverage(cap, standard_cap(TEN_TWENTY)))
    return {*sites["measured"], *sites["interpolated"]}
