"""Seeded random programs, with views, updates in place and branches, and their twins in JAX.

A program is lines of NumPy. JAX has neither views nor updates, so its twin keeps each array that
owns memory as a flat buffer, and each variable as the places of its elements in one. NumPy itself
says where those are."""

import numpy as np

UNARY = """np.sin({0}); np.tanh({0}); np.exp(-{0} ** 2); np.sqrt(1 + {0} * {0}); 0.5 - {0}
    np.log1p({0} ** 2); abs({0} + 0.123); np.arctan({0}) / 2; np.cos({0}) ** 3
    np.clip({0}, -0.61, 0.73); np.where({0} > 0.217, np.sin({0}), 0.3 * {0})"""
BINARY = """{0} + {1}; {0} - 0.7 * {1}; np.tanh({0} * {1}); {0} / (2 + np.sin({1}))
    np.maximum({0}, {1} + 0.0137); np.minimum({0} - 0.0291, {1}); np.hypot({0}, 2 + np.sin({1}))
    np.where({0} > {1} + 0.0173, {0}, -{1}); np.logaddexp({0}, {1})"""
ALONG = """np.sum({0}, axis={1}) / 2; np.mean({0}, axis={1}, keepdims=True); np.max({0}, axis={1})
    np.min({0}, axis={1}, keepdims=True); np.prod(np.cos({0}), axis={1}); np.var({0}, axis={1})
    np.cumsum({0}, axis={1}) / 2; np.roll({0}, 1, {1}); np.roll({0}, -2, {1})
    np.concatenate([{0}, np.sin({0})], {1}); np.stack([{0}, -{0}], {1})
    np.take_along_axis({0}, np.argmax({0}, axis={1}, keepdims=True), {1})"""


def forms(text):
    return [form.strip() for line in text.splitlines() for form in line.split(";")]


class Author:
    """Writes a program line by line, and runs each line to learn the shapes."""

    def __init__(self, seed, shape, length):
        self.random = np.random.default_rng(seed)
        self.x = self.random.uniform(-1, 1, shape)
        self.constants = {}
        self.scope = {"np": np, "v0": self.x.copy()}
        self.names = ["v0"]
        self.lines = []  # each is a kind, a variable, a key into it, and an expression
        makers = [self.compute] * 3 + [self.view, self.gather, self.product] + [self.update] * 2
        while len(self.lines) < length:
            self.pick(makers)()
        self.weights = [self.random.uniform(-1, 1, np.shape(self.scope[v])) for v in self.names]

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def variable(self, fits=lambda shape: True):
        names = [name for name in self.names if fits(np.shape(self.scope[name]))]
        name = self.pick(names[-3:] if self.random.random() < 0.5 else names) if names else None
        return name, np.shape(self.scope.get(name))

    def constant(self, array):
        name = f"c{len(self.constants)}"
        self.constants[name] = self.scope[name] = array
        return name

    def define(self, kind, expression):
        value = eval(expression, self.scope)
        if np.ndim(value) > 4 or not 0 < np.size(value) <= 8 * self.x.size:
            return
        name = f"v{len(self.names)}"
        self.names.append(name)
        if kind == "new" and np.ndim(value):
            expression = f"({expression}).copy()"  # in row-major order, as all of adfold's are
        self.add(kind if np.ndim(value) else "new", name, None, expression)

    def add(self, *line):
        self.lines.append(line)
        exec(text_of(*line), self.scope)

    def operand_for(self, shape, exactly=False):
        def fits(other):
            try:
                return np.broadcast_shapes(shape, other) == shape or not exactly
            except ValueError:
                return False

        name, _ = self.variable(fits)
        is_plain = name is None or self.random.random() < 0.15
        return self.constant(self.random.uniform(-1, 1, shape)) if is_plain else name

    def compute(self):
        a, shape = self.variable()
        kind = self.random.integers(4)
        if kind == 0:
            self.define("new", self.pick(forms(UNARY)).format(a))
        elif kind == 1 and shape:
            self.define("new", self.pick(forms(ALONG)).format(a, self.random.integers(len(shape))))
        elif kind == 2:
            other, _ = self.variable()
            form = self.pick(forms(UNARY)).format(a)
            self.define("new", f"{form} if np.sum({other}) > 0.0123 else -{a}")
        else:
            self.define("new", self.pick(forms(BINARY)).format(a, self.operand_for(shape)))

    def slices(self, shape):
        def part(n):
            start = self.random.integers(n)
            return self.pick(
                [":", ":", f"{start}:", f":{start + 1}", "::-1", "::2", f"{start - n}"]
            )

        return [part(n) for n in shape]

    def view(self):
        a, shape = self.variable(len)
        key = ", ".join(self.slices(shape))
        size = int(np.prod(shape))
        divisor = self.pick([k for k in range(1, 7) if size % k == 0])
        views = [f"[{key}]"] * 3 + [".T", "[:, None]", ".ravel()", f".reshape({divisor}, -1)"]
        self.define("view", a + self.pick(views))

    def advanced_key(self, shape):
        parts, count = self.slices(shape), self.random.integers(1, 2 * max(shape))
        axes = self.random.permutation(len(shape))[: self.random.integers(1, 3)]
        for axis in axes:
            if len(axes) == 1 and self.random.random() < 0.3:
                parts[axis] = self.constant(self.random.random(shape[axis]) < 0.7)
            else:
                parts[axis] = self.constant(self.random.integers(-shape[axis], shape[axis], count))
        return ", ".join(parts)

    def gather(self):
        a, shape = self.variable(len)
        self.define("new", f"{a}[{self.advanced_key(shape)}]")

    def product(self):
        a, shape = self.variable(len)
        b, _ = self.variable(lambda other: 0 < len(other) < 3 and other[0] == shape[-1])
        b = b or self.constant(self.random.uniform(-1, 1, (shape[-1], 3)))
        self.define("new", f"np.tanh({a} @ {b} / {shape[-1]})")

    def update(self):
        a, shape = self.variable(len)
        is_advanced = self.random.random() < 0.4
        key = self.advanced_key(shape) if is_advanced else ", ".join(self.slices(shape))
        value = self.operand_for(np.shape(eval(f"{a}[{key}]", self.scope)), exactly=True)
        # NumPy's result is undefined where a scatter's values overlap its target.
        value = f"np.sin({value})" if is_advanced or self.random.random() < 0.5 else value
        kind = self.pick(["=", "+=", "*=", "at"])
        if kind == "=" and not is_advanced:
            value = f"({value} + 0)"  # and where an assignment's do, with unequal strides
        self.add(kind, a, key, value)


def text_of(kind, name, key, expression):
    if kind == "at":
        return f"np.add.at({name}, np.s_[{key}], {expression})"
    return f"{name} = {expression}" if key is None else f"{name}[{key}] {kind} {expression}"


class Program:
    def __init__(self, seed, shape=(3, 4), length=16):
        author = Author(seed, shape, length)
        self.x, self.lines, self.constants = author.x, author.lines, author.constants
        self.weights = dict(zip(author.names, author.weights, strict=True))
        self.text = "\n".join(text_of(*line) for line in self.lines)

    def __call__(self, x):
        """Every variable counts, as it is at the end."""
        scope = {"np": np, "v0": x.copy(), **self.constants}
        exec(self.text, scope)
        return sum(np.sum(weights * scope[name]) for name, weights in self.weights.items())

    def in_jax(self, x):
        import jax.numpy as jnp

        plain = {"np": np, "v0": self.x.copy(), **self.constants}
        buffers, owners, places = {}, {}, {}

        def own(name, value):
            buffers[name], owners[name] = jnp.ravel(value), name
            places[name] = np.arange(value.size).reshape(value.shape)

        def read(name):
            buffer, at = buffers[owners[name]], places[name]
            return buffer.reshape(at.shape) if owners[name] == name else buffer[at]

        def evaluate(expression):
            names = compile(expression, "", "eval").co_names
            values = {name: read(name) for name in names if name in owners}
            return jnp.asarray(eval(expression, {"np": jnp, **self.constants, **values}))

        own("v0", x)
        for kind, name, key, expression in self.lines:
            if kind == "new":
                if " if " in expression:  # the branch that NumPy takes
                    start, end = expression.index(" if ") + 4, expression.index(" else ")
                    taken = eval(expression[start:end], plain)
                    own(name, evaluate(f"{expression[:start]}{taken}{expression[end:]}"))
                else:
                    own(name, evaluate(expression))
            elif kind == "view":
                source = compile(expression, "", "eval").co_names[0]
                view = eval(expression, dict(places))
                if np.shares_memory(view, places[source]):
                    owners[name], places[name] = owners[source], view
                else:
                    own(name, buffers[owners[source]][view])
            else:
                at = np.asarray(eval(f"{name}[{key}]", places | self.constants))
                buffer, value = (
                    buffers[owners[name]],
                    jnp.broadcast_to(evaluate(expression), at.shape),
                )
                if kind == "at":
                    buffer = buffer.at[at].add(value)
                else:
                    value = {"=": value, "+=": buffer[at] + value, "*=": buffer[at] * value}[kind]
                    last = {place: k for k, place in enumerate(at.flat)}
                    targets, sources = (np.array(list(part), int) for part in (last, last.values()))
                    buffer = buffer.at[targets].set(value.ravel()[sources])
                buffers[owners[name]] = buffer
            exec(text_of(kind, name, key, expression), plain)
        return sum(jnp.sum(weights * read(name)) for name, weights in self.weights.items())
