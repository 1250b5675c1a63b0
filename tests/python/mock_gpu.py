"""Libraries of GPU arrays in miniature, spelled as CuPy and as PyTorch are, on CUDA's driver.

The stand-in driver gives addresses that the host cannot read, so any access past the GPU faults."""

import contextlib
import ctypes
import weakref
from ctypes import byref, c_size_t, c_uint64, c_void_p

import numpy as np

float64, int64 = "float64", "int64"
driver = ctypes.CDLL("libcuda.so.1")
copies = []  # the arrays that the libraries were asked to convert

_pointer_in = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def call(name, *arguments):
    context = c_void_p()
    assert driver.cuInit(0) == driver.cuDevicePrimaryCtxRetain(byref(context), 0) == 0
    assert driver.cuCtxPushCurrent_v2(context) == getattr(driver, name)(*arguments) == 0
    assert driver.cuStreamSynchronize(None) == driver.cuCtxPopCurrent_v2(byref(context)) == 0


class DeviceArray:
    """`host` is a contiguous array in any order, whose layout the device's memory has too."""

    def __init__(self, host):
        self.host, self.shape, self.address = np.array(host, order="K"), np.shape(host), c_uint64()
        self.bytes = c_size_t(self.host.nbytes)
        call("cuMemAlloc_v2", byref(self.address), self.bytes)
        # A capsule keeps the host's array alive, and so the device's memory.
        weakref.finalize(self.host, call, "cuMemFree_v2", self.address)
        self.set(host)

    def set(self, values):
        self.host[...] = values
        call(
            "cuMemcpyHtoDAsync_v2", self.address, c_void_p(self.host.ctypes.data), self.bytes, None
        )
        return self

    def get(self):
        call(
            "cuMemcpyDtoHAsync_v2", c_void_p(self.host.ctypes.data), self.address, self.bytes, None
        )
        return self.host.copy()

    def __setitem__(self, key, other):
        assert key is ...
        copies.append(other)
        self.set(other.get())

    def __array__(self, *arguments, **options):
        raise TypeError("a GPU's array does not become NumPy's by itself")

    def __dlpack_device__(self):
        return 2, 0

    def __dlpack__(self, *, stream):
        """NumPy's capsule, with the address and the device that begin a DLTensor replaced."""
        assert stream == 1
        capsule = self.host.__dlpack__()
        tensor = _pointer_in(capsule, b"dltensor")
        c_uint64.from_address(tensor).value = self.address.value
        ctypes.c_int32.from_address(tensor + 8).value = 2
        return capsule


class LikeCupy(DeviceArray):
    device = contextlib.nullcontext()


def empty(shape, dtype):
    return LikeCupy(np.full(shape, 7, dtype))


class LikeTorch(DeviceArray):
    def new_empty(self, shape, dtype):
        return LikeTorch(np.full(shape, 7, dtype))
