"""Guards a large argument, which kernels read where it is, against writes during the call."""

from __future__ import annotations

import threading
from collections import Counter

import numpy as np

from ._core import Buffer, digest
from ._errors import from_status
from ._trace import Floats, Workspace

_SAMPLES = 509
ADVICE = "adfold reads a large argument where it is, so pass a copy of one that f writes to"

_lock = threading.Lock()
_borrowers: Counter[int] = Counter()  # of the arrays that we have made read-only, by their ids


class Loan:
    """NumPy refuses a write to the array itself. A fingerprint shows one through an older view.

    Hashing the whole array twice can take longer than its gradient. So that is done only until the
    function has once been seen to leave its arguments alone, and from then on a sample serves."""

    def __init__(self, array: Floats, workspace: Workspace) -> None:
        self.array, self.workspace = array, workspace
        self.is_sampled = workspace.has_verified_loans
        self.first_fingerprint = self.fingerprint()
        with _lock:
            self.is_counted = array.flags.writeable or id(array) in _borrowers
            if self.is_counted:
                _borrowers[id(array)] += 1
                array.flags.writeable = False

    def fingerprint(self) -> bytes:
        flat = self.array.reshape(-1)
        if self.is_sampled:
            return flat[:: flat.size // _SAMPLES | 1].tobytes() + flat[-1:].tobytes()
        return digest(Buffer(flat.view(np.uint8)), self.workspace.constants.threads)

    def verify(self) -> None:
        self.workspace.has_verified_loans = self.fingerprint() == self.first_fingerprint
        if not self.workspace.has_verified_loans:
            raise from_status("AD_ERROR_CHANGED", f"an argument changed during the call; {ADVICE}")

    def end(self) -> None:
        with _lock:
            if self.is_counted:
                _borrowers[id(self.array)] -= 1
                if _borrowers[id(self.array)] == 0:
                    del _borrowers[id(self.array)]
                    self.array.flags.writeable = True
