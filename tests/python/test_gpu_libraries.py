"""CuPy's and PyTorch's own arrays, where those libraries and a GPU are installed."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import numbers

import adfold

X, C, PLACES = numbers(300, 200), numbers(300, 200, seed=1), np.array([1, 1, 0])


@pytest.fixture(params=["cupy", "torch"])
def library(request):
    """What takes an array to the GPU, and what brings one back."""
    module = pytest.importorskip(request.param)
    if not module.cuda.is_available():
        pytest.skip("there is no GPU")
    if request.param == "cupy":
        return module.asarray, module.asnumpy
    return lambda x: module.as_tensor(x, device="cuda"), lambda x: x.cpu().numpy()


def test_the_gradient_is_an_array_of_the_same_library(library):
    there, back = library
    value, gradient = adfold.value_and_grad(lambda x, c: np.sum((x @ c.T) ** 2))(there(X), there(C))
    assert type(gradient) is type(there(X))
    assert_allclose(value, np.sum((X @ C.T) ** 2))
    assert_allclose(back(gradient), 2 * X @ C.T @ C)


def test_other_types_and_layouts_give_the_result_of_their_copy(library):
    there, back = library
    for x in (there(X.astype(np.float32)), there(X.T.copy()).T, there(np.repeat(X, 2, 1))[:, ::2]):
        gradient = adfold.grad(lambda x, places: np.sum(x[places] ** 2))(x, there(PLACES))
        counts = np.bincount(PLACES, minlength=len(X))
        assert_allclose(back(gradient), 2 * back(x).astype(float) * counts[:, None])


def test_products_stay_on_the_gpu(library):
    there, back = library
    assert_allclose(back(adfold.jvp(np.square)(there(X), there(C))[1]), 2 * X * C)
    assert_allclose(back(adfold.hvp(lambda x: np.sum(x**3))(there(X), there(C))), 6 * X * C)


def test_work_that_the_library_has_only_queued_is_awaited(library):
    there, back = library
    x = there(np.zeros(1 << 24))
    for _ in range(50):
        x += 1
    assert np.all(back(adfold.grad(lambda x: np.sum(x**2))(x)) == 100)
