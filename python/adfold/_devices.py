"""Arrays on a GPU, which come through DLPack. Their own library makes and converts them."""

from __future__ import annotations

import sys
from typing import Any

from ._core import Buffer
from ._errors import UnsupportedError
from ._trace import Shape

# DLPack's numbers for CUDA's own and managed memory, for the host's, and for kinds of elements.
_CUDA = (2, 13)
_HOST = (1, 3)
_INTEGERS = (0, 1)
_FLOAT, _COMPLEX, _BOOL = 2, 5, 6
# The tape works on the legacy default stream, which the producer then orders after its own.
_DEFAULT_STREAM = 1


def device_of(array: Any) -> int | None:
    """The number of an array's GPU, or None for anything on the host."""
    if not hasattr(type(array), "__dlpack_device__"):
        return None
    kind, number = array.__dlpack_device__()
    if kind not in _CUDA + _HOST:
        raise UnsupportedError(f"adfold runs on NVIDIA's GPUs, and not on DLPack's device {kind}")
    return int(number) if kind in _CUDA else None


def _library_of(array: Any) -> Any:
    """The package of the array's class, or of the base that has its protocol."""
    kind = next(kind for kind in type(array).__mro__[::-1] if hasattr(kind, "__dlpack__"))
    return sys.modules[kind.__module__.partition(".")[0]]


def _exported(array: Any) -> Buffer:
    return Buffer(array.__dlpack__(stream=_DEFAULT_STREAM))


def _empty(array: Any, shape: Shape, dtype: str) -> Any:
    """DLPack has no way to make an array, so this knows PyTorch's spelling and CuPy's."""
    library = _library_of(array)
    if hasattr(array, "new_empty"):
        return array.new_empty(shape, dtype=getattr(library, dtype))
    if not hasattr(library, "empty") or not hasattr(getattr(array, "device", None), "__enter__"):
        raise UnsupportedError(
            f"adfold cannot make a GPU's arrays of the type {type(array).__name__}; wrap yours "
            "with cupy.from_dlpack or torch.from_dlpack"
        )
    with array.device:
        return library.empty(shape, dtype=dtype)


def copy_of(array: Any, dtype: str = "float64") -> Any:
    """A dense copy."""
    made = _empty(array, tuple(_exported(array).shape), dtype)
    made[...] = array
    return made


def is_integer(array: Any) -> bool:
    return _exported(array).type_code in _INTEGERS


def is_boolean(array: Any) -> bool:
    return _exported(array).type_code == _BOOL


def numbers_of(array: Any) -> Buffer:
    """The array as doubles, which takes no copy if it has those."""
    buffer = _exported(array)
    if buffer.type_code == _COMPLEX:
        raise UnsupportedError("adfold's arrays are real, and this one is complex")
    is_double = buffer.type_code == _FLOAT and buffer.bits == 64
    return buffer if is_double else dense_numbers_of(array)


def dense_numbers_of(array: Any) -> Buffer:
    return _exported(copy_of(array))


def indices_of(array: Any) -> Buffer:
    buffer = _exported(array)
    if buffer.type_code not in _INTEGERS:
        raise IndexError("an array on a GPU that is used as an index must be of integer type")
    is_usual = buffer.type_code == 0 and buffer.bits in (32, 64)
    return buffer if is_usual else _exported(copy_of(array, "int64"))


def empty_like(array: Any, shape: Shape) -> tuple[Any, Buffer]:
    """A dense array of doubles, of the same library and on the same GPU, and its memory."""
    made = _empty(array, shape, "float64")
    return made, _exported(made)
