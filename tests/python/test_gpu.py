"""Arrays that come through DLPack. ctest runs these on the stand-in for NVIDIA's driver."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import numbers

import adfold

try:
    import mock_gpu
except OSError:
    pytest.skip("there is no driver for CUDA", allow_module_level=True)

X, C, PLACES = numbers(2, 3), numbers(2, 3, seed=1), np.array([1, 1, 0])


def f(x, c, places):
    return np.sum((x * c)[places] ** 2)


WEIGHTS = 2 * C**2 * [[1], [2]]


@pytest.fixture(params=[mock_gpu.LikeCupy, mock_gpu.LikeTorch])
def gpu(request):
    mock_gpu.copies.clear()
    return request.param


def test_doubles_are_read_where_they_are_and_the_gradient_stays_there(gpu):
    value, gradient = adfold.value_and_grad(f)(gpu(X), gpu(np.asfortranarray(C)), gpu(PLACES))
    assert type(gradient) is gpu and not mock_gpu.copies
    assert_allclose(value, f(X, C, PLACES))
    assert_allclose(gradient.get(), WEIGHTS * X)


def test_other_types_and_layouts_give_the_result_of_their_copy(gpu):
    for x in (X.astype(np.float32), np.asfortranarray(X)):
        gradient = adfold.grad(lambda x: f(x, gpu(C), gpu(PLACES.astype(np.uint8))))(gpu(x))
        assert_allclose(gradient.get(), WEIGHTS * x)


@pytest.mark.skipif(np.lib.NumpyVersion(np.__version__) < "1.25.0", reason="no booleans in DLPack")
def test_a_mask_stays_a_mask(gpu):
    gradient = adfold.grad(lambda x, mask: np.sum(x * ~mask))(gpu(X), gpu(C > 0.5))
    assert_allclose(gradient.get(), C <= 0.5)


def test_products_stay_on_the_gpu(gpu):
    value, tangent = adfold.jvp(np.square)(gpu(X), gpu(C))
    assert_allclose([value.get(), tangent.get()], [X**2, 2 * X * C])
    assert_allclose(adfold.vjp(np.square)(gpu(X))[1](gpu(C)).get(), 2 * X * C)
    assert_allclose(adfold.hvp(f)(gpu(X), gpu(C), C, PLACES).get(), WEIGHTS * C)


def test_a_mistake_is_named(gpu):
    with pytest.raises(IndexError):
        adfold.grad(f)(gpu(X), C, gpu(PLACES + 1))
    with pytest.raises(ValueError, match="lies on a GPU"):
        adfold.grad(np.sum, executor="simd")(gpu(X))
    with pytest.raises(adfold.UnsupportedError, match="DeviceArray"):
        adfold.grad(np.sum)(mock_gpu.DeviceArray(X))
    with pytest.raises(adfold.UnsupportedError, match="complex"):
        adfold.grad(np.sum)(gpu(X * 1j))
