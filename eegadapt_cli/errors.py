"""Errors that users see. Each message names the cause and the fix."""

from collections.abc import Iterable
from importlib.util import find_spec


class EegadaptError(Exception):
    """The work failed."""

    exit_code = 1


class UsageError(EegadaptError):
    """The request itself is wrong: an option, a name or a spec."""

    exit_code = 2


def listed(items: Iterable[object], most: int = 8) -> str:
    """Join items for a message, counting those past `most`."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def require_extra(module: str, extra: str, purpose: str) -> None:
    """Stop with the install command if an optional dependency is absent."""
    if find_spec(module) is None:
        raise EegadaptError(
            f"{purpose} needs the package {module}. "
            f'In your copy of eegadapt, run: pip install ".[{extra}]"'
        )
