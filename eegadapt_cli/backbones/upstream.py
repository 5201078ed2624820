"""Importing braindecode, whose import has side effects of its own."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import mne

from eegadapt_cli.errors import EegadaptError


@contextmanager
def importing_braindecode() -> Iterator[None]:
    """Hide its warnings about MNE's old montage names, and explain a torchaudio that fails."""
    with warnings.catch_warnings(action="ignore"), mne.use_log_level("error"):
        try:
            import torchaudio  # noqa: F401
        except (ImportError, OSError, RuntimeError) as error:
            raise EegadaptError(
                f"This model needs braindecode, which needs torchaudio, which does not load: "
                f"{error}\nInstall torch and torchaudio together, both CPU-only or both for CUDA."
            ) from error
        yield
