"""Memory settings. They cannot be undone, so they are only for processes that are our own."""

import ctypes
import gc
import os
import platform
import sys

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # from glibc's malloc.h


def reuse_freed_memory() -> None:
    """Make glibc keep freed memory for the rest of this process. Elsewhere, do nothing.

    By default it hands large blocks back at once, so each training step faults its pages in anew.
    """
    if sys.platform == "linux" and platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_ARENA_MAX, 1)  # a thread's own arena would still hand memory back


def tunables() -> str:
    """Return GLIBC_TUNABLES for a new process: a heap of huge pages, unless the user says no.

    Fine-tuning a large encoder otherwise spends a fifth of its time on page faults.
    """
    return ":".join(filter(None, ["glibc.malloc.hugetlb=1", os.environ.get("GLIBC_TUNABLES")]))


def keep_imports_uncollected() -> None:
    """Keep the garbage collector off the objects that exist when modules have just been loaded.

    Searching them for cycles, again and again, takes a quarter of the time to import torch and MNE.
    """
    known = 0

    def freeze_after_imports(phase: str, details: dict[str, int]) -> None:
        nonlocal known
        if phase == "start" and len(sys.modules) > known:
            known = len(sys.modules)
            gc.freeze()

    gc.set_threshold(10_000)
    gc.callbacks.append(freeze_after_imports)
