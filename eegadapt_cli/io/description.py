"""What a user says of recordings that do not say it themselves: `--names`, `--rate`, `--rename`."""

from collections import Counter
from collections.abc import Iterable, Mapping

from eegadapt_cli.errors import UsageError, listed
from eegadapt_cli.identity import Frozen
from eegadapt_cli.io.limits import limit_rate
from eegadapt_cli.names import split_list

Names = str | Iterable[str] | None
Renames = str | Iterable[str] | Mapping[str, str] | None


class Description(Frozen):
    """The channels and the rate of plain files, and the electrodes that labels stand for."""

    names: tuple[str, ...] | None = None
    rate: float | None = None  # Hz
    rename: tuple[tuple[str, str], ...] = ()
    renamed_in: tuple[str, ...] = ()  # `renaming.fingerprint` of the recordings it was given for


def description_of(names: Names, rate: float | None, rename: Renames) -> Description | None:
    """Check the options. None if none is given."""
    if names is None and rate is None and rename is None:
        return None
    labels = split_list(names)
    if twice := [label for label, count in Counter(labels).items() if count > 1]:
        raise UsageError(f"--names has {listed(twice)} twice. Give each channel its own name.")
    limit_rate(rate)
    described = Description(names=tuple(labels) or None, rate=rate, rename=_pairs(rename))
    return None if described == Description() else described


def _pairs(rename: Renames) -> tuple[tuple[str, str], ...]:
    if isinstance(rename, Mapping):
        items = [(str(old), str(new)) for old, new in rename.items()]
    else:
        items = [item.partition("=")[::2] for item in split_list(rename)]
    pairs: dict[str, str] = {}
    for old, new in ((old.strip(), new.strip()) for old, new in items):
        if not old or not new or pairs.setdefault(old, new) != new:
            raise UsageError(
                f"Cannot use '{old}={new}'. Name each label once: --rename EEG1=C3,EEG2=C4"
            )
    return tuple(sorted(pairs.items()))
