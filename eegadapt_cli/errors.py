"""Errors that users see. Each message names the cause and the fix."""

import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

LESS_MEMORY = "Use fewer --workers, a smaller --batch-size or a lower EEGADAPT_MEMORY_GB."
_ADVICE = {
    errno.ENOSPC: "Free some space (`eegadapt cache prune` helps) and run the command again.",
    errno.EDQUOT: "Free some space (`eegadapt cache prune` helps) and run the command again.",
    errno.EROFS: "Choose a folder that you can write to, with --workspace or --out.",
    errno.EACCES: "Check its permissions, or choose another folder with --workspace or --out.",
}


class EegadaptError(Exception):
    """The work failed."""

    exit_code = 1


class UsageError(EegadaptError, ValueError):
    """The request itself is wrong: an option, a name, a spec or an estimator's input."""

    exit_code = 2


@contextmanager
def error_context(name: object) -> Iterator[None]:
    """Make the errors of a block name the recording that they concern."""
    try:
        yield
    except EegadaptError as error:
        if str(name) in str(error):
            raise
        raise type(error)(f"{name}: {error}") from error


def explain(error: BaseException) -> str:
    """Return what to tell the user about any error."""
    if isinstance(error, EegadaptError):
        return str(error)
    if isinstance(error, MemoryError) or "allocate memory" in str(error):
        return f"Out of memory. {LESS_MEMORY}"
    if "out of memory" in str(error):
        return "The GPU ran out of memory. Use a smaller --batch-size, or fewer --workers."
    if isinstance(error, OSError) and error.strerror:
        where = f": {error.filename}" if error.filename else ""
        return f"{error.strerror}{where}. {_ADVICE.get(error.errno or 0, '')}"
    return f"{type(error).__name__}: {error}\nThis is unexpected; --debug shows where it happened."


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
