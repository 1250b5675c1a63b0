"""Tapes, with what they keep from call to call, and one run of a user's function on a tape."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from threading import get_ident
from typing import TYPE_CHECKING, Any, TypedDict

import numpy as np
from numpy.typing import NDArray

from ._constants import Constants
from ._core import Tape
from ._errors import StaleError

if TYPE_CHECKING:
    from ._expressions import Expression
    from ._loans import Loan

Shape = tuple[int, ...]
Floats = NDArray[np.float64]

# A sweep lets signal handlers run after about this many points, which take some hundredths of a
# second. Each kernel counts for some more, since even the smallest takes time.
_POINTS_BETWEEN_PAUSES = 1 << 24
_POINTS_OF_A_KERNEL = 1 << 13
_MOST_SPARE_RESULTS = 16


class Options(TypedDict, total=False):
    """The options of the C library's tape."""

    executor: str | None
    threads: int
    memory_limit: int
    accept_ties: bool


class _Lease:
    """Lends memory to an array. NumPy keeps this alive for as long as any view of that lives."""

    def __init__(self, memory: Floats, shape: Shape, spare: list[Floats]) -> None:
        self.memory, self.spare = memory, spare
        self.__array_interface__ = memory.reshape(shape).__array_interface__

    def __del__(self) -> None:
        if len(self.spare) < _MOST_SPARE_RESULTS:
            self.spare.append(self.memory)


class Workspace:
    """A tape, and the memory and the constants that one call leaves for the next."""

    def __init__(self, options: Options, device: int | None) -> None:
        executor = options.get("executor")
        if device is not None and executor not in (None, "cuda"):
            raise ValueError(f"an array lies on a GPU, so the executor cannot be {executor!r}")
        threads, limit = options.get("threads", 0), options.get("memory_limit", 0)
        if threads < 0 or limit < 0:
            raise ValueError("the options threads and memory_limit cannot be negative")
        executor = executor if device is None else "cuda"
        self.tape = Tape(executor, threads, limit, bool(options.get("accept_ties")), device or 0)
        self.device = device
        self.constants = Constants(self.tape, threads)
        # What the recording points to: borrowed memory, and the steps of time loops.
        self.kept: list[object] = []
        self.loans: list[Loan] = []
        self.has_verified_loans = False
        self.spare: list[Floats] = []

    def empty(self, shape: Shape) -> Floats:
        """An array for a result. A large one reuses the memory of a result that the user has
        dropped, since fresh pages can cost more than the gradient that fills them."""
        size = math.prod(shape)
        if size < 1 << 15:
            return np.empty(shape)
        for k, memory in enumerate(self.spare):
            if memory.size == size:
                return np.asarray(_Lease(self.spare.pop(k), shape, self.spare))
        self.spare.clear()
        return np.asarray(_Lease(np.empty(size), shape, self.spare))

    def reset(self) -> None:
        while self.loans:
            self.loans.pop().end()
        self.constants.end_call()
        self.tape.reset()
        self.kept.clear()


class Workspaces:
    """The idle workspaces of one derivative. Calls that overlap each take their own."""

    def __init__(self, options: Options) -> None:
        for name in options.keys() - Options.__annotations__.keys():
            raise TypeError(f"adfold has no option {name!r}")
        self.options = options
        self.idle: dict[int | None, list[Workspace]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """For cloudpickle, by which joblib and Dask send a derivative to other processes."""
        return Workspaces, (self.options,)

    def take(self, device: int | None) -> Workspace:
        try:
            return self.idle.setdefault(device, []).pop()
        except IndexError:
            return Workspace(self.options, device)

    def give_back(self, workspace: Workspace) -> None:
        workspace.reset()
        self.idle[workspace.device].append(workspace)

    @contextmanager
    def lend(self, device: int | None) -> Iterator[Workspace]:
        workspace = self.take(device)
        try:
            yield workspace
        finally:
            self.give_back(workspace)


class Trace:
    """One run of a user's function, or of one step of a time loop. Traced arrays belong to it."""

    def __init__(self, workspace: Workspace, tape: Tape | None = None) -> None:
        self.workspace = workspace
        self.tape = tape or workspace.tape
        self.thread: int | None = get_ident()
        self.refusal = "a traced array was used on another thread than its function's"
        self.is_replay = False
        self.is_swept = False  # by our own call, and not by a driver's
        self.kernels = self.open_kernels = 0
        self.points = 0
        self.deferred: list[Expression] = []
        # What a recording points to. A lent tape borrows nothing that must outlive this run.
        self.kept = workspace.kept if self.tape is workspace.tape else []

    def __enter__(self) -> Trace:
        return self

    def __exit__(self, *exception: object) -> None:
        self.deferred.clear()
        self.close("a traced array was used after its function, or its step, had returned")

    def close(self, refusal: str) -> None:
        self.thread, self.refusal = None, refusal

    def check_open(self) -> None:
        if self.thread != get_ident():
            raise StaleError(self.refusal)

    def count_points(self, points: int) -> None:
        self.points += points + _POINTS_OF_A_KERNEL
        if self.points > _POINTS_BETWEEN_PAUSES and self.is_swept:
            self.points = 0
            self.tape.record_pause()
