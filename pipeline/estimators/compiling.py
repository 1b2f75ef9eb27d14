"""Compiles kernels with numba.

Kernels allocate nothing: NumPy hands them their scratch space. So they can do without numba's reference
counting, which costs more than a small node's whole split, and they compile in half the time.
"""

from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
from numba.extending import register_jitable

_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}

# Compiled into the kernels, in its folder, that call it. A real call would copy each array's description.
routine = register_jitable(forceinline=True, **_OPTIONS)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile to machine code that releases the GIL, kept on disk if numba finds somewhere to write.

    numba notices edits only in a function's file, so its name gets a digest of its folder and this file.
    """
    paths = sorted({Path(__file__), *Path(function.__code__.co_filename).parent.glob("*.py")})
    function.__qualname__ += f"_{sha256(b''.join(path.read_bytes() for path in paths)).hexdigest()[:8]}"
    try:
        return numba.njit(function, cache=True, nogil=True, **_OPTIONS)
    except RuntimeError:
        return numba.njit(function, nogil=True, **_OPTIONS)
