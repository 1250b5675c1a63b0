"""Plain arrays that a function combines with traced ones.

The function may overwrite such an array as soon as an operation has returned, long before a kernel
reads it, so the tape gets a copy. A large array that comes again, as a mesh or the observations do
in every call, is compared with a snapshot of itself and not copied anew."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._core import Buffer, Handle, Tape, have_same_bytes

_LEAST_SIZE = 256
_SAMPLES = 31
_MOST_ALIKE = 4  # arrays that are kept although their samples agree
_CALLS_KEPT = 3


@dataclass
class _Copy:
    snapshot: Buffer
    handle: Handle
    last_call: int


def _bytes_of(dense: NDArray[Any]) -> NDArray[np.uint8]:
    return dense.reshape(-1).view(np.uint8)


def check_bounds(indices: NDArray[Any], extent: int) -> NDArray[Any]:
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
        self.copies: dict[Hashable, list[_Copy]] = {}
        self.seen: dict[Hashable, int] = {}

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
            return on.index_map(Buffer(np.require(check_bounds(array, extent), dtype, ["C", "A"])))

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
        dense = np.ascontiguousarray(array)
        samples = dense.reshape(-1)[:: array.size // _SAMPLES].tobytes()
        key = (use, array.shape, array.dtype, hash(samples))
        content = Buffer(_bytes_of(dense))
        for copy in self.copies.get(key, ()):
            if have_same_bytes(content, copy.snapshot, self.threads):
                copy.last_call = self.call
                return copy.handle

        # An array is kept from its second use on, so that passing ones take no lasting memory. A
        # replay is no second use: it would keep the forcing of every step.
        if is_replay or key not in self.seen:
            self.seen[key] = self.call
            return make(tape, False)
        copy = _Copy(Buffer(_bytes_of(dense).copy()), make(self.tape, True), self.call)
        self.copies[key] = [copy, *self.copies.get(key, [])[: _MOST_ALIKE - 1]]
        return copy.handle

    def end_call(self) -> None:
        self.call += 1
        oldest = self.call - _CALLS_KEPT
        self.seen = {key: call for key, call in self.seen.items() if call >= oldest}
        self.copies = {
            key: recent
            for key, copies in self.copies.items()
            if (recent := [copy for copy in copies if copy.last_call >= oldest])
        }
