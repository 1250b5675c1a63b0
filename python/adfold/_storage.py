"""The memory that an array and its views share.

It holds an expression, and a write replaces that with another. So whatever was computed from the
old one keeps the old values, however late its kernel runs."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple

from . import _core
from ._core import Index, Real, Reducer
from ._errors import UnsupportedError
from ._expressions import Expression, Mapping, stored
from ._kernel import Kernel, element, indices
from ._layout import Layout, affine, dense, flattened, reshaped
from ._trace import Shape

_MOST_WRITES = 64


class Write(NamedTuple):
    """Each element of `value` goes to where `place` says in a view, unless `mask` is 0 there."""

    view: Layout
    place: Mapping | None
    value: Expression
    mask: Expression | None = None

    def build(self, kernel: Kernel, base: Shape) -> tuple[Real | None, Real, list[Index]]:
        at = kernel.box(self.value.shape)
        value = _core.over(kernel.value(self.value, at), indices(at, self.value.shape))
        to_base = affine(self.view, base)
        assert to_base is not None
        target = to_base(kernel, self.place(kernel, at) if self.place else at)
        mask = kernel.value(self.mask, at) if self.mask else None
        return mask, value, element(target, base)


def _store_parts(whole: Expression | None) -> None:
    """Makes an array's small readers independent of it, so that a loop over its rows, with a name
    for the latest, does not copy all of it for each."""
    parts = (
        [part for part in whole.parts.values() if part.operands] if whole and whole.parts else []
    )
    if whole and 2 * sum(part.size for part in parts) <= whole.size:
        for part in parts:
            part.store()


class Storage:
    """Writes wait until the next read. By then their operands' temporaries are gone, so the old
    values are often not needed and need no copy. Successive scatters run in one pass."""

    __slots__ = ("value", "writes", "reducer", "aliases")

    def __init__(self, value: Expression) -> None:
        self.value = value
        self.writes: list[Write] | None = None
        self.reducer: Reducer | None = None
        self.aliases: Sequence[weakref.ref[Any]] = ()

    def live_aliases(self) -> list[weakref.ref[Any]]:
        return [alias for alias in self.aliases if alias() is not None]

    def current(self) -> Expression:
        if self.writes:
            self._run_writes()
        return self.value

    def write(self, write: Write, reducer: Reducer | None = None, is_apart: bool = False) -> None:
        """A null reducer assigns. `is_apart` promises that no waiting write has its elements."""
        if self.aliases and self.live_aliases():
            raise UnsupportedError(
                "a plain view of this traced array, as np.asarray makes, would not see the write; "
                "make a copy instead, with adfold.value"
            )
        if write.value.size == 0:
            return
        is_whole = write.view == dense(self.value.shape) and not write.place and not write.mask
        if is_whole and reducer is None:
            self.value, self.writes = write.value, None
            return
        may_join = reducer is self.reducer and (reducer is not None or is_apart)
        if self.writes and (not may_join or len(self.writes) == _MOST_WRITES):
            self._run_writes()
        self.writes, self.reducer = [*(self.writes or ()), write], reducer

    def _run_writes(self) -> None:
        writes, self.writes = self.writes or [], None
        base, shape, trace = self.value, self.value.shape, self.value.trace
        lies_flat = base.flat is not None and base.handle is None
        if lies_flat or any(affine(write.view, shape) is None for write in writes):
            base = flattened(base)
        is_active = base.is_active or any(write.value.is_active for write in writes)
        handle, stored_shape, is_shared = base.array(), base.shape, base.is_shared

        with Kernel(trace) as kernel:
            built = [write.build(kernel, stored_shape) for write in writes]
            # If nothing else holds the old values, the stores can go into their array.
            old = weakref.ref(base)
            kernel.nodes.clear()
            del writes, base, self.value
            if not is_shared:
                _store_parts(old())
            if is_shared or old() is not None:
                handle = trace.tape.copy(handle)
            self.value = Expression(trace, shape, is_active)
            stores = trace.tape.begin()
            for mask, value, at in built:
                stores.add(mask, self.reducer, value, handle, at)
            trace.tape.run(stores)

        result = stored(trace, stored_shape, is_active, handle)
        self.value = reshaped(result, shape)
        if self.value is not result:
            self.value.flat = result
