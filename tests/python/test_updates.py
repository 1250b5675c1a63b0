"""Updates in place have NumPy's meaning, however late the kernels run."""

import copy

import numpy as np
import pytest
from support import assert_follows_numpy, numbers

import adfold

CASES = []
case = CASES.append


@case
def a_write_shows_in_every_view(x):
    a = 2 * x
    row, column, flat = a[1], a.T[2], a.reshape(-1)
    row *= x[0]
    column[1:] = np.sin(column[:-1])
    flat[::5] += 1
    return a + row + column[:, None] + flat[:4]


@case
def what_was_computed_keeps_the_old_values(x):
    a = np.exp(x)
    before, copied, total = a * a, copy.deepcopy(a), np.sum(np.sin(np.cos(a)))
    a[1:, :2] = x[:2, 2:]
    a += 1
    return before + copied + total + a


@case
def the_argument_itself_can_be_written(x):
    x[0] = x[1] * x[2]
    x *= x
    return x


@case
def overlapping_operands_are_read_first(x):
    a = x.ravel().copy()
    a[1:] += a[:-1]
    a[:-2] = a[2:]
    a[::-1] *= a
    return a


@case
def the_last_of_repeated_indices_wins(x):
    a = x.copy()
    a[[0, 2, 0, -3], [1, 1, 1, 1]] = x[1] ** 2
    a[[1, 1]] += x[:2]
    a[:, [0, 3, 0]] = x[:, :3] * 3
    return a


@case
def scatters_join_every_value(x):
    a = np.zeros_like(x)
    np.add.at(a, [0, 2, 0], x)
    np.add.at(a, (slice(None), [1, 1]), x[0, 0])
    np.subtract.at(a[1], [3, 3, 0], x[:, 0])
    np.maximum.at(a, ([1, 1, 2], [2, 2, 0]), x[:, 1])
    np.multiply.at(a, [2, 2], x[:2])
    return a


@case
def masks_select_what_is_written(x):
    a, mask = x.copy(), x > 0.5
    a[mask] = 0
    mask[0] = True
    mask &= x < 0.8
    a[mask] += x[mask] ** 2
    a[x[:, 0] > 0.5] = x[0, 1]
    a[np.eye(3, 4, dtype=bool)] = x[:, 0]
    return a


@case
def results_go_into_out(x):
    a = np.ones_like(x)
    np.multiply(x, x, out=a)
    np.sqrt(x, out=a[::-1], where=x > 0.5)
    np.sum(x, axis=0, out=a[1])
    np.max(x * a, 0, a[0])
    np.clip(a, 0.3, 1.5, out=a)
    np.copyto(a[2], x[0], where=x[1] > 0.5)
    np.fill_diagonal(a, x[1, :2])
    np.put_along_axis(a, np.argmax(x, 1)[:, None], x[:, :1], 1)
    a[0].sort()
    a[:, 3].fill(x[2, 2])
    return a


@case
def a_loop_over_elements_builds_on_its_own_results(x):
    y = np.zeros_like(x, shape=12)
    for k, element in enumerate(x.ravel()):
        y[k] = element + 0.5 * np.sin(y[k - 1]) + np.dot(y[:k], y[:k]) / 10
    return y


@case
def a_scalar_is_a_copy_and_never_changes(x):
    a = x.copy()
    first = alias = a[0, 0]
    a[0, 0] = 5
    first += 1
    return a * first * alias


@case
def a_plain_array_may_be_overwritten_after_its_use(x):
    buffer, places, total = np.empty((300, 4)), np.zeros(300, int), 0
    for k in range(6):
        buffer[:] = 1
        buffer[7, 1] = places[11] = k % 3
        total = total + buffer * x[places]
    buffer[:] = places[:] = 0
    return total


@case
def a_stencil_steps_in_place(x):
    u = np.pad(x, 1)
    for _ in range(30):
        old = u.copy()
        around = old[2:, 1:-1] + old[:-2, 1:-1] + old[1:-1, 2:] + old[1:-1, :-2]
        u[1:-1, 1:-1] += 0.1 * (around - 4 * old[1:-1, 1:-1] ** 2)
        u[0], u[:, -1] = u[1], 0
    return u


@case
def an_array_of_objects_holds_scalars(x):
    a = np.zeros(4, object)
    a[0] = x[0, 0]
    a[1:] = x[:, 1]
    a += x[1]
    return a


@case
def what_numpy_makes_a_view_is_one_and_nothing_else(x):
    a, by_columns = x[:, :3].copy(), x[:, 1:].copy(order="F")
    np.einsum("ii->i", a)[:] += x[0, 0]
    a.conj()[0, 1] = x[1, 1]
    np.ascontiguousarray(a.T, like=x)[2] = 0
    by_columns.ravel()[0] = 0
    by_columns.T.ravel()[1] = 0
    return a + by_columns


@case
def an_array_of_rank_0_is_written_in_place(x):
    def add(total, term):
        total += term

    a, total, one = x.copy(), np.zeros_like(x[0, 0]), x[:1, :1].copy()
    add(total, x[1, 1])
    add(a[0, 0, ...], total.copy())
    squeezed = one.squeeze()
    one *= 2
    return a * total + squeezed


@pytest.mark.parametrize("executor", ["simd", "reference"])
@pytest.mark.parametrize("f", CASES)
def test_it_follows_numpy(f, executor):
    assert_follows_numpy(
        lambda x: f(x.copy() if type(x) is np.ndarray else x), numbers(3, 4), executor=executor
    )


def test_a_plain_array_that_changes_between_calls_is_read_anew():
    weights, places = np.ones(1000), np.arange(1000)
    gradient = adfold.grad(lambda x: np.sum(weights * x[places]))
    for k in range(1, 9):
        weights[1], places[2] = k // 2, k % 3
        assert np.array_equal(gradient(np.zeros(1000)), np.bincount(places, weights, 1000))


@pytest.mark.parametrize("view", [lambda a: np.broadcast_to(a, (2, 3, 4)), np.diagonal])
def test_a_view_that_numpy_protects_is_read_only(view):
    with pytest.raises(ValueError, match="read-only"):
        adfold.grad(lambda x: view(x).fill(0))(numbers(3, 4))


def test_writing_one_element_after_another_takes_linear_memory():
    def f(x):
        y = np.zeros_like(x)
        for k in range(300):
            y[k + 1] = y[k] * x[k] + 1
        return y[300]

    # A copy for each write would take 240 MB.
    assert adfold.grad(f, memory_limit=20 << 20)(np.ones(100_000))[299] == 299


def test_a_loop_over_rows_with_names_takes_linear_memory():
    def f(x):
        history, total = np.zeros_like(x, shape=(200, len(x))), 0
        history[0] = x
        for t in range(1, 200):
            new = np.sin(history[t - 1])
            history[t] = new
            total += np.sum(history.ravel()[t * 500 - 3 : t * 500 + 3] ** 2)
        return total + np.sum(new)

    # A copy for each row would take 160 MB.
    assert_follows_numpy(f, numbers(500), memory_limit=20 << 20)


def test_the_callers_array_cannot_change_a_result():
    def f(x, target):
        y = x**2
        target[:] = 5
        return y.sum()

    small, base, large = np.ones(3), np.ones(20_001), np.ones(20_000)
    assert adfold.value_and_grad(f)(small, small)[0] == 3
    assert adfold.value_and_grad(f)(base[1:], base)[0] == 20_000
    with pytest.raises(ValueError, match="pass a copy"):
        adfold.grad(f)(large, large)
    with pytest.raises(adfold.Error, match="pass a copy"):
        adfold.grad(f)(large, large[100:200])
    assert large.flags.writeable


def test_a_write_to_one_element_through_an_older_view_is_an_error_in_every_call():
    x = np.ones(20_000)
    view = x[1:2]

    def f(x):
        y = x**2
        view[0] += 1
        return y.sum()

    gradient = adfold.grad(f)
    for _ in range(3):
        with pytest.raises(adfold.Error, match="pass a copy"):
            gradient(x)


def test_a_plain_view_is_never_out_of_step():
    def write_to_view(x):
        np.asarray(x > 0)[0] = True

    def write_under_view(x):
        y = np.zeros_like(x)
        view = np.asarray(y)[1:]
        y += 1
        return view.sum()

    with pytest.raises(ValueError, match="read-only"):
        adfold.grad(write_to_view)(numbers(3))
    with pytest.raises(adfold.UnsupportedError, match="would not see the write"):
        adfold.grad(write_under_view)(numbers(3))
