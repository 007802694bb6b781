"""The NumPy view of a tensor, or of an array's items. Importing this imports NumPy."""

from __future__ import annotations

from typing import Any

import numpy

from . import _native

CPU = (1, 0)

# DLPack's numbers for the kinds of element, by NumPy's letters.
_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
_BFLOAT = 4


def to_dlpack(
    array: Any,
    is_bfloat: bool = False,
    *,
    stream: None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """A capsule. NumPy's own method refuses a read-only array to any consumer before DLPack 1.0."""
    if stream is not None or (dl_device is not None and tuple(dl_device) != CPU):
        raise BufferError("a bus's values lie in the CPU's memory")
    code = _BFLOAT if is_bfloat or array.dtype.name == "bfloat16" else _CODES.get(array.dtype.kind)
    widest = 16 if array.dtype.kind == "c" else 8
    if code is None or not array.dtype.isnative or array.itemsize > widest:
        raise BufferError(f"DLPack takes numbers, and not {array.dtype}. Give it one field")
    if code == _BFLOAT:
        array = array.view("u2")  # NumPy gives no buffer of a type that is not its own.
    if copy:
        array = array.copy()
    if any(stride % array.itemsize for stride in array.strides):
        raise BufferError("DLPack needs strides that are whole elements. Give it a copy")
    return _native.dlpack_capsule(array, code, max_version is not None and max_version[0] >= 1)


class SharedArray(numpy.ndarray):  # type: ignore[type-arg]
    """An `ndarray` that DLPack takes though it is read-only. What is computed from it is plain."""

    def __dlpack__(self, **options: Any) -> Any:
        return to_dlpack(self, **options)

    def __array_wrap__(self, array: Any, *context: Any) -> Any:
        if array is self:
            return self
        plain = array.view(numpy.ndarray)
        return plain[()] if plain.ndim == 0 else plain

    def __reduce_ex__(self, protocol: Any) -> Any:
        return self.view(numpy.ndarray).__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return repr(self.view(numpy.ndarray))
