"""Plain arrays that a function combines with traced ones.

The function may overwrite such an array as soon as an operation has returned, long before a kernel
reads it, so the tape gets a copy. A large array that comes again, as a mesh or the observations do
in every call, is recognised by a hash of all its bytes, and not copied anew."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._core import Buffer, Handle, Tape, digest

_LEAST_SIZE = 256
_CALLS_KEPT = 3


def _from_start(indices: NDArray[Any], extent: int) -> NDArray[Any]:
    """The indices, with the negative ones counted from the end."""
    low, high = (int(indices.min()), int(indices.max())) if indices.size else (0, -1)
    if low < -extent or high >= extent:
        bad = high if high >= extent else low
        raise IndexError(f"index {bad} is out of bounds for an axis with size {extent}")
    return np.where(indices < 0, indices.astype(np.int64) + extent, indices) if low < 0 else indices


class Constants:
    def __init__(self, tape: Tape, threads: int) -> None:
        self.tape, self.threads = tape, threads
        self.call = 0
        self.copies: dict[Hashable, Handle] = {}
        self.last_calls: dict[Hashable, int] = {}

    def numbers(self, tape: Tape, array: NDArray[Any], is_replay: bool) -> Handle:
        """The array as doubles, for kernels on `tape`. Nothing may be stored into it."""

        def make(on: Tape, lasts: bool) -> Handle:
            handle = on.input(Buffer(np.require(array, np.float64, ["C", "A"])), None, False)
            return on.detach(handle) if lasts else handle

        return self._find(tape, array, None, make, is_replay)

    def indices(self, tape: Tape, array: NDArray[Any], extent: int, is_replay: bool) -> Handle:
        """The array as an index map into an axis of this extent."""

        def make(on: Tape, lasts: bool) -> Handle:
            dtype = np.int32 if extent < 1 << 31 else np.int64
            return on.index_map(Buffer(np.require(_from_start(array, extent), dtype, ["C", "A"])))

        return self._find(tape, array, extent, make, is_replay)

    def _find(
        self,
        tape: Tape,
        array: NDArray[Any],
        use: int | None,
        make: Callable[[Tape, bool], Handle],
        is_replay: bool,
    ) -> Handle:
        if array.size < _LEAST_SIZE:
            return make(tape, False)
        content = Buffer(np.ascontiguousarray(array).reshape(-1).view(np.uint8))
        key = (use, array.shape, array.dtype, digest(content, self.threads))
        # An array is kept from its second use on, so that passing ones take no lasting memory. A
        # replay is no second use: it would keep the forcing of every step.
        if key not in self.copies and key in self.last_calls and not is_replay:
            self.copies[key] = make(self.tape, True)
        self.last_calls[key] = self.call
        return self.copies.get(key) or make(tape, False)

    def end_call(self) -> None:
        self.call += 1
        oldest = self.call - _CALLS_KEPT
        self.last_calls = {key: call for key, call in self.last_calls.items() if call >= oldest}
        self.copies = {key: copy for key, copy in self.copies.items() if key in self.last_calls}
