"""Settings for a process that is Starload's own. The Python interface leaves its caller's process alone."""

import atexit
import ctypes
import gc
import os
import platform

_ONE_HEAP = {"ARROW_DEFAULT_MEMORY_POOL": "system", "MALLOC_ARENA_MAX": "1"}
_M_ARENA_MAX = -8


def tune_process() -> None:
    """Call it before numpy and Arrow are imported, and before any thread starts."""
    # Imports make many objects and no garbage; collecting among them, also at exit, is a tenth of a daily load.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # Or else numpy's idle threads spin for a tenth of a second, on the core that is hashing files.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    # In one heap for numpy, Arrow and all threads, what one frees the next reuses: a fifth less memory.
    if platform.libc_ver()[0] == "glibc" and not _ONE_HEAP.keys() & os.environ.keys():
        os.environ.update(_ONE_HEAP)
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)  # Only the processes that start later read the variable.
