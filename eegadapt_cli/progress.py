"""Notices and progress, free of any terminal code. The command line decides how they look."""

import logging
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Advance = Callable[[float], None]
Display = Callable[[str, float | None], AbstractContextManager[Advance]]

logger = logging.getLogger("eegadapt")
_muted = ContextVar("muted", default=False)


def notice(message: str) -> None:
    """Tell the user something that bears on the result, such as what was left out."""
    if not _muted.get():
        logger.warning(message)


@contextmanager
def muted() -> Iterator[None]:
    """Drop the notices of a block."""
    token = _muted.set(True)
    try:
        yield
    finally:
        _muted.reset(token)


@contextmanager
def _unseen(description: str, total: float | None) -> Iterator[Advance]:
    yield lambda amount: None


_displays: list[Display] = [_unseen]


def track(description: str, total: float | None = None) -> AbstractContextManager[Advance]:
    """Show progress for a block, which reports it by calling the value with the amount done."""
    return _displays[-1](description, total)


@contextmanager
def shown_by(display: Display) -> Iterator[None]:
    """Send the progress of a block to `display`."""
    _displays.append(display)
    try:
        yield
    finally:
        _displays.pop()
