"""Keeps a fetch's freed buffers for the next, which would otherwise have to page them in again."""

import ctypes
import platform

import pyarrow as pa

# glibc's M_TRIM_THRESHOLD and M_MMAP_THRESHOLD. Above the second, an array grows without a copy.
_MALLOC_OPTIONS = {-1: 64 << 20, -3: 4 << 20}


def reuse_freed_memory() -> None:
    if platform.libc_ver()[0] == "glibc":
        pa.set_memory_pool(pa.system_memory_pool())
        for option, value in _MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, value)
