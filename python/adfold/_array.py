"""The traced arrays and scalars that a user's function sees in place of NumPy's."""

from __future__ import annotations

import math
import numbers
import sys
import weakref
from collections.abc import Callable, Iterator
from threading import get_ident
from types import FrameType
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._errors import StaleError, UnsupportedAttributeError, UnsupportedError, lost_derivative
from ._expressions import Expression, apply, combine, number
from ._layout import Layout, dense, viewed
from ._storage import Storage
from ._ties import decide, module_of, users_line
from ._trace import Shape, Trace

FLOAT = np.dtype(np.float64)
BOOL = np.dtype(np.bool_)

# The modules that implement NumPy's protocols build on this one, and enter themselves here.
PROTOCOLS: dict[str, Callable[..., Any]] = {}

# These methods of NumPy's arrays take the same arguments as its functions.
_METHODS = frozenset(
    """all any argmax argmin argsort argpartition cumprod cumsum diagonal dot max
    mean min nonzero prod ptp ravel repeat round searchsorted squeeze std sum swapaxes take trace
    var""".split()
)


# SciPy's `sparse @ x` converts x here, and leaves the product to x only if that gives one object.
_SPARSE_PRODUCTS = ("_matmul_dispatch", "_mul_dispatch")


def _conversion_by(caller: FrameType | None) -> str:
    """Names the function of NumPy's or SciPy's that the user called, if one made the conversion."""
    what = "converting a traced array to a plain one, as np.asarray(x) and plain.dot(x) do,"
    while caller and module_of(caller).partition(".")[0] in ("numpy", "scipy"):
        package = module_of(caller).partition("._")[0]
        name = getattr(caller.f_code, "co_qualname", caller.f_code.co_name)
        what = f"{package}.{name} makes its argument a plain array, which"
        caller = caller.f_back
    return what


def _operator(ufunc: np.ufunc, name: str | None = None, reflected: bool = False) -> Any:
    """An operator. If the library has it by `name`, the usual operands skip NumPy's dispatch."""
    dtype = BOOL if "dd->?" in ufunc.types else FLOAT

    def operator(self: Traced, other: Any) -> Any:
        kind = type(other)
        if name and self.dtype is FLOAT:
            operand = None
            if kind is float or kind is int or kind is np.float64:
                operand = number(self.owner, float(other))
            elif (kind is Array or kind is Scalar) and other.owner is self.owner:
                operand = other.expression()
            if operand is not None:
                own = self.expression()
                return wrap(combine(name, (operand, own) if reflected else (own, operand)), dtype)
        if other is None or kind is str or getattr(kind, "__array_ufunc__", True) is None:
            return NotImplemented
        inputs = (other, self) if reflected else (self, other)
        return PROTOCOLS["ufunc"](self.owner, ufunc, "__call__", inputs, {})

    return operator


def _unary(ufunc: np.ufunc) -> Any:
    return lambda self: PROTOCOLS["ufunc"](self.owner, ufunc, "__call__", (self,), {})


def _in_place(ufunc: np.ufunc) -> Any:
    return lambda self, other: ufunc(self, other, out=self)


class Traced:
    """What arrays and scalars share. The elements are float64, or bool after a comparison."""

    __slots__ = ("owner", "dtype")
    owner: Trace
    dtype: np.dtype[Any]
    __hash__ = None  # type: ignore[assignment]
    __array_priority__ = 1000.0

    @property
    def shape(self) -> Shape:
        return ()

    def expression(self) -> Expression:
        """The present elements."""
        raise NotImplementedError

    def plain(self) -> NDArray[Any]:
        """A copy of the numbers, with no derivative."""
        values = self.expression().values()
        return values if self.dtype is FLOAT else np.asarray(values != 0)

    def plain_alias(self) -> NDArray[Any]:
        """A copy that stands where NumPy would share memory. Neither it nor the array may be
        written while it lives, since the other would not change."""
        values = self.plain()
        values.flags.writeable = False
        if isinstance(self, Array):
            self.storage.aliases = [*self.storage.live_aliases(), weakref.ref(values)]
        return values

    def constant(self, what: str) -> NDArray[Any]:
        """The same, where that drops no derivative."""
        if self.expression().is_active:
            raise lost_derivative(what)
        return self.plain()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return PROTOCOLS["ufunc"](self.owner, ufunc, method, inputs, options)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return PROTOCOLS["function"](self.owner, function, args, kwargs)

    __add__, __radd__ = _operator(np.add, "add"), _operator(np.add, "add", True)
    __sub__, __rsub__ = _operator(np.subtract, "sub"), _operator(np.subtract, "sub", True)
    __mul__, __rmul__ = _operator(np.multiply, "mul"), _operator(np.multiply, "mul", True)
    __truediv__, __rtruediv__ = _operator(np.divide, "div"), _operator(np.divide, "div", True)
    __floordiv__ = _operator(np.floor_divide)
    __rfloordiv__ = _operator(np.floor_divide, None, True)
    __mod__, __rmod__ = _operator(np.remainder), _operator(np.remainder, None, True)
    __divmod__, __rdivmod__ = _operator(np.divmod), _operator(np.divmod, None, True)
    __pow__, __rpow__ = _operator(np.power), _operator(np.power, None, True)
    __matmul__, __rmatmul__ = _operator(np.matmul), _operator(np.matmul, None, True)
    __and__ = __rand__ = _operator(np.bitwise_and)
    __or__ = __ror__ = _operator(np.bitwise_or)
    __xor__ = __rxor__ = _operator(np.bitwise_xor)
    __lt__, __le__ = _operator(np.less, "less"), _operator(np.less_equal, "less_equal")
    __gt__, __ge__ = _operator(np.greater, "greater"), _operator(np.greater_equal, "greater_equal")
    __eq__, __ne__ = _operator(np.equal, "equal"), _operator(np.not_equal, "not_equal")
    __neg__, __pos__ = _unary(np.negative), _unary(np.positive)
    __abs__, __invert__ = _unary(np.absolute), _unary(np.invert)

    def _only_element(self) -> Expression:
        if self.size != 1:
            raise TypeError("only an array of one element can be converted to a Python scalar")
        return self.expression()

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError(
                f"The truth value of an array with {self.size} elements is ambiguous. "
                "Use a.any() or a.all()"
            )
        return decide(self.expression(), *users_line())

    def __float__(self) -> float:
        if self._only_element().is_active:
            raise lost_derivative("float(x), or putting x into a plain array,")
        return self.expression().scalar().value()

    # A whole number is a step function, whose derivative is 0.
    def __int__(self) -> int:
        return int(self._only_element().scalar().value())

    def __repr__(self) -> str:
        if self.owner.thread != get_ident():
            return f"<adfold.{type(self).__name__} of shape {self.shape}, not usable here>"
        return f"adfold.{type(self).__name__}({np.array2string(self.plain(), separator=', ')})"

    def __str__(self) -> str:
        return str(self.plain()) if self.owner.thread == get_ident() else repr(self)

    def __format__(self, specification: str) -> str:
        return format(self.plain()[()], specification) if specification else str(self)

    def __reduce_ex__(self, protocol: Any) -> NoReturn:
        raise lost_derivative("pickling a traced array")

    def __copy__(self) -> Any:
        return self.copy()

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy()

    def __getattr__(self, name: str) -> Any:
        # NumPy calls the method of a ufunc's name on the elements of an array of objects.
        is_ufunc = not self.shape and isinstance(np.__dict__.get(name), np.ufunc)
        if name in _METHODS or is_ufunc:
            return lambda *args, **kwargs: getattr(np, name)(self, *args, **kwargs)
        if hasattr(np.ndarray, name) and not name.startswith("_"):
            raise UnsupportedAttributeError(f"adfold does not support numpy.ndarray.{name}")
        raise AttributeError(f"a traced array has no attribute {name!r}")

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    @property
    def T(self) -> Any:
        return self.transpose()

    @property
    def mT(self) -> Any:
        return self.swapaxes(-1, -2)

    @property
    def real(self) -> Any:
        return self

    @property
    def imag(self) -> Any:
        return np.zeros(self.shape)[()]

    def conjugate(self) -> Any:
        return self

    conj = conjugate

    def compress(self, condition: Any, *args: Any, **kwargs: Any) -> Any:
        return PROTOCOLS["function"](self.owner, np.compress, (condition, self, *args), kwargs)

    def copy(self, order: str = "C") -> Any:
        if order == "F":
            return self.T.copy().T
        copy = wrap(self.expression(), self.dtype)
        return as_array(copy) if isinstance(self, Array) else copy

    def flatten(self, order: str = "C") -> Any:
        return self.ravel(order).copy()

    def reshape(self, *shape: Any, **options: Any) -> Any:
        return PROTOCOLS["function"](
            self.owner, np.reshape, (self, shape[0] if len(shape) == 1 else shape), options
        )

    def transpose(self, *axes: Any) -> Any:
        order = axes[0] if len(axes) == 1 else axes or None
        return PROTOCOLS["function"](self.owner, np.transpose, (self, order), {})

    def clip(self, min: Any = None, max: Any = None, **options: Any) -> Any:
        return PROTOCOLS["function"](self.owner, np.clip, (self, min, max), options)

    def astype(
        self, dtype: Any, order: str = "K", casting: str = "unsafe", *, copy: bool = True
    ) -> Any:
        """Integers are steps, so they come as a plain array, which can serve as an index."""
        dtype = np.dtype(dtype)
        if dtype == self.dtype:
            return self.copy() if copy else self
        if dtype == FLOAT:
            return wrap(apply("stop_derivative", self.expression()))
        if dtype == BOOL:
            return self != 0
        if dtype.kind in "iu":
            return self.plain().astype(dtype)[()]
        if self.expression().is_active:
            raise UnsupportedError(f"adfold computes in float64, and cannot give astype({dtype})")
        return self.plain().astype(dtype)[()]

    def item(self, *place: int) -> Any:
        if not place:
            self._only_element()
        return as_array(self)[place] if len(place) > 1 else self.ravel()[place or 0]

    def tolist(self) -> Any:
        return [part.tolist() for part in as_array(self)] if self.shape else self.item()


class Array(Traced):
    """A traced array. It is a view of a storage, which other arrays may share."""

    __slots__ = ("storage", "layout", "is_whole", "is_writeable")

    def __init__(
        self,
        storage: Storage,
        dtype: np.dtype[Any],
        layout: Layout | None = None,
        is_writeable: bool = True,
    ) -> None:
        self.storage, self.dtype, self.is_writeable = storage, dtype, is_writeable
        self.owner = storage.value.trace
        self.layout, self.is_whole = layout or dense(storage.value.shape), layout is None

    @property
    def shape(self) -> Shape:
        return self.layout.shape

    @shape.setter
    def shape(self, shape: Shape) -> None:
        raise UnsupportedError("adfold does not support setting numpy.ndarray.shape; use reshape")

    def expression(self) -> Expression:
        if self.owner.thread != get_ident():
            raise StaleError(self.owner.refusal)
        value = self.storage.current()
        return value if self.is_whole else viewed(value, self.layout)

    def viewed_as(self, layout: Layout, is_writeable: bool = True) -> Any:
        return Array(self.storage, self.dtype, layout, self.is_writeable and is_writeable)

    def item_at(self, layout: Layout) -> Any:
        """What integers select: a view, or a scalar if they leave no axis."""
        view = self.viewed_as(layout)
        return view if layout.shape else wrap(view.expression(), self.dtype)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if dtype is not None and np.dtype(dtype) == object:
            objects = np.empty(self.shape, object)
            for place in np.ndindex(*self.shape):
                objects[place] = self[place]
            return objects
        caller = sys._getframe(1)
        if caller.f_code.co_name in _SPARSE_PRODUCTS and "scipy.sparse" in module_of(caller):
            return np.empty((), object)
        if self.expression().is_active:
            raise lost_derivative(_conversion_by(caller))
        values = self.plain() if copy else self.plain_alias()
        return values if dtype is None else values.astype(dtype, copy=False)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[k] for k in range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def __getitem__(self, key: Any) -> Any:
        return PROTOCOLS["getitem"](self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        is_own_row = type(key) is int and isinstance(value, Array) and value.storage is self.storage
        if is_own_row and "shuffle" in sys._getframe(1).f_code.co_names:
            # NumPy's shuffle swaps the rows of a foreign array as views, and so loses some.
            raise UnsupportedError("adfold does not support shuffle; index with a permutation")
        PROTOCOLS["setitem"](self, key, value)

    __iadd__, __isub__ = _in_place(np.add), _in_place(np.subtract)
    __imul__, __itruediv__ = _in_place(np.multiply), _in_place(np.divide)
    __ifloordiv__, __imod__ = _in_place(np.floor_divide), _in_place(np.remainder)
    __ipow__, __imatmul__ = _in_place(np.power), _in_place(np.matmul)
    __iand__, __ior__ = _in_place(np.bitwise_and), _in_place(np.bitwise_or)
    __ixor__ = _in_place(np.bitwise_xor)

    def fill(self, value: Any) -> None:
        self[...] = value

    def sort(self, *args: Any, **kwargs: Any) -> None:
        self[...] = np.sort(self, *args, **kwargs)

    def view(self) -> Any:
        return self[...]


class Scalar(Traced, _core.Subscriptable):
    """A traced number. Like NumPy's scalars it never changes. It is no sequence and has no
    __array__, so np.array of several gives an array of objects, which keeps their derivatives."""

    __slots__ = ("_value",)

    def __init__(self, value: Expression, dtype: np.dtype[Any]) -> None:
        self.owner, self.dtype, self._value = value.trace, dtype, value

    def expression(self) -> Expression:
        if self.owner.thread != get_ident():
            raise StaleError(self.owner.refusal)
        return self._value

    def _subscript(self, key: Any) -> Any:
        return as_array(self)[key]

    def __floor__(self) -> int:
        return math.floor(self.plain())

    def __ceil__(self) -> int:
        return math.ceil(self.plain())

    def __trunc__(self) -> int:
        return int(self)

    def __round__(self, decimals: int | None = None) -> Any:
        return round(float(self.plain()), decimals)


numbers.Real.register(Scalar)


class Condition(Scalar):
    """The result of comparing scalars. Python's `if` on it is a decision."""

    __slots__ = ()

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return self.plain().astype(dtype or BOOL)


def wrap(value: Expression, dtype: np.dtype[Any] = FLOAT) -> Any:
    """A new array, or a scalar, with these elements."""
    if value.shape:
        return Array(Storage(value), dtype)
    return Scalar(value, dtype) if dtype is FLOAT else Condition(value, dtype)


def as_array(traced: Traced) -> Array:
    """A scalar becomes an array of rank 0, of which views can be made."""
    if isinstance(traced, Array):
        return traced
    return Array(Storage(traced.expression()), traced.dtype)
