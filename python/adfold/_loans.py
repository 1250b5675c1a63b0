"""Guards a large argument, which kernels read where it is, against writes during the call."""

from __future__ import annotations

import threading
from collections import Counter

from ._errors import from_status
from ._trace import Floats

_SAMPLES = 509
ADVICE = "adfold reads a large argument where it is, so pass a copy of one that f writes to"

_lock = threading.Lock()
_borrowers: Counter[int] = Counter()  # of the arrays that we have made read-only, by their ids


def _sample(array: Floats) -> bytes:
    flat = array.reshape(-1)
    return flat[:: flat.size // _SAMPLES | 1].tobytes() + flat[-1:].tobytes()


class Loan:
    """NumPy refuses a write to the array itself. A sample shows one through an older view."""

    def __init__(self, array: Floats) -> None:
        self.array, self.sample = array, _sample(array)
        with _lock:
            self.is_counted = array.flags.writeable or id(array) in _borrowers
            if self.is_counted:
                _borrowers[id(array)] += 1
                array.flags.writeable = False

    def verify(self) -> None:
        if _sample(self.array) != self.sample:
            raise from_status("AD_ERROR_CHANGED", f"an argument changed during the call; {ADVICE}")

    def end(self) -> None:
        with _lock:
            if self.is_counted:
                _borrowers[id(self.array)] -= 1
                if _borrowers[id(self.array)] == 0:
                    del _borrowers[id(self.array)]
                    self.array.flags.writeable = True
