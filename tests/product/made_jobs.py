"""Functions that tests run in other processes, to see the state of those."""

import ctypes
import os
import platform

import numpy as np


class _Mallinfo(ctypes.Structure):
    _fields_ = (("before", ctypes.c_int * 3), ("mapped", ctypes.c_int), ("after", ctypes.c_int * 6))


def maps_large_blocks(slot=None):
    """Return whether glibc takes a large block straight from the system, as it does by default."""
    if platform.libc_ver()[0] != "glibc":
        return None
    mallinfo = ctypes.CDLL(None).mallinfo
    mallinfo.restype = _Mallinfo
    before = mallinfo().mapped
    _block = np.empty(2**30, np.uint8)  # never touched, so it takes no memory
    return mallinfo().mapped > before


def process_id(slot):
    return os.getpid()
