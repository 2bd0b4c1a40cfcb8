"""Seeded random NumPy programs: under jit, each gives NumPy's answer or is refused.

FIRST_SEED and PROGRAMS in the environment try others, and more.
"""

import collections
import os
import random
import re

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import jitkeep

pytestmark = pytest.mark.filterwarnings("ignore")

FIRST_SEED = int(os.environ.get("FIRST_SEED", "0"))
PROGRAMS = int(os.environ.get("PROGRAMS", "200"))

REFUSALS = (TypeError, IndexError, ValueError, AttributeError, OverflowError, jitkeep.Error)
INTERNALS = re.compile(r"_core|\bValue\b|C\+\+|::|<locals>|operator[&|]|\b_[a-z]+\(")


class Doubling(np.ndarray):
    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        return 2 * getattr(ufunc, method)(*map(np.asarray, inputs))


SUBCLASSES = [
    lambda x: np.ma.masked_array(x, x > 0),
    lambda x: np.matrix(x.ravel()[:1]),
    lambda x: x.view(Doubling),
]


class Program:
    """Written line by line while NumPy runs it. A line that NumPy refuses is its last."""

    def __init__(self, seed, kinds):
        self.random = random.Random(seed)
        self.choose = self.random.choice
        self.is_dynamic = seed % 5 == 0
        shape = [
            self.choose([1, 2, 3, 3, 4] * 6 + [0]) for _ in range(self.choose([1, 2, 3, 3, 4]))
        ]
        self.arguments = {
            "a": self.array(shape),
            "b": self.array(shape[self.random.randint(0, len(shape)) :]),
            "i": self.integers([2], 1),
            "j": self.integers([], 1)[()],
            "s": self.array([])[()],
        }
        self.captured = {"c": self.array(shape), "m": self.choose(SUBCLASSES)(self.array(shape))}
        self.values = self.fresh(self.arguments | self.captured)
        self.names, self.lines = ["a", "b"], []
        if self.add("a * 1"):
            for _ in range(self.random.randint(2, 5)):
                if not self.choose(kinds)(self, self.name()):
                    break
        results = dict.fromkeys([*self.names[-2:], self.name()])
        self.source = "\n    ".join(
            ["def f(a, b, i, j, s):", *self.lines, f"return [{', '.join(results)}]"]
        )

    def array(self, shape):
        dtype = self.choose(["bool", "int32", "int64", "float32", "float32", "float64", "float64"])
        halves = [self.random.randint(-6, 6) / 2 for _ in range(np.prod(shape, dtype=int))]
        return np.array(halves).reshape(shape).astype(dtype)

    def integers(self, shape, length):
        bound = max(length, 1) + (self.random.random() < 0.1)
        values = [self.random.randrange(-bound, bound) for _ in range(np.prod(shape, dtype=int))]
        return np.array(values, self.choose(["int32", "int64"])).reshape(shape)

    def name(self):
        return self.choose(self.names[-2:] + self.names[2:] + self.names[:1])

    @staticmethod
    def fresh(values):
        return {name: value.copy() for name, value in values.items()}

    def run(self, line):
        self.lines.append(line)
        try:
            exec(line, {"np": np}, self.values)
        except (TypeError, ValueError, IndexError, OverflowError):
            return False
        return True

    def add(self, expression):
        self.names.append(f"v{len(self.names)}")
        if self.run(f"{self.names[-1]} = {expression}"):
            return True
        self.names.pop()
        return False

    def capture(self, array):
        name = f"k{len(self.captured)}"
        self.captured[name] = self.values[name] = array
        return name

    def partner(self, x):
        shape = np.shape(self.values[x])
        fitting = [
            name
            for name in [*self.names, "c", "s", "j"]
            if (other := np.shape(self.values[name])) == shape[len(shape) - len(other) :]
        ]
        return self.choose([*fitting, *fitting, "2", "-3", "0.5", "True", "np.float64(2)"])

    def part(self, length):
        bound = lambda: self.choose(["", "", *range(-length - 1, length + 2)])  # noqa: E731
        span = f"{bound()}:{bound()}:{self.choose(['', '', 2, -1, -2])}"
        mask = np.array([self.random.random() < 0.6 for _ in range(length)], bool)
        array = self.integers(self.choose([[2], [2], [1], [3, 1], []]), length)
        single = [str(self.integers([], length)), "j", f"j * {length}"]
        several = [str(array.tolist()), self.capture(array), "i", "i[:, None]", "i * 2"]
        masks = [self.capture(mask), str(mask.tolist()), self.choose(["True", "[]", "i > 0"])]
        return self.choose(
            self.choose([[":", span], [":", span], single, several, several + masks])
        )

    def index(self, x):
        shape = np.shape(self.values[x])
        if len(shape) > 1 and self.random.random() < 0.1:
            return self.capture(self.array(shape[:2]) > 0)
        parts = [self.part(length) for length in shape]
        start = self.random.randint(0, len(parts))
        if self.random.random() < 0.5:
            parts[start : self.random.randint(start, len(parts))] = ["..."]
        if self.random.random() < 0.3:
            parts.insert(self.random.randint(0, len(parts)), "None")
        return ", ".join(parts) or "()"

    def indexing(self, x):
        mode = self.choose(["raise", "clip", "wrap"])
        take = f"np.take({x}, {self.choose(['i * 2', 'j', '[-2, 1]'])}, {self.choose([None, -1])}"
        return self.add(self.choose([f"{x}[{self.index(x)}]"] * 9 + [f"{take}, mode={mode!r})"]))

    def arithmetic(self, x):
        y, z = self.partner(x), self.partner(x)
        sign = self.choose(["+", "-", "*", "//", "%", "<", "=="])
        forms = [f"{x} {sign} {y}", f"{y} {sign} {x}"] * 3 + [
            f"np.clip({x}, {y}, {z})",
            f"{x}.clip(max={y})",
            f"np.where({x} > 0, {y}, {z})",
            f"np.dot({x}, np.transpose({self.choose([x, y])}))",
            f"divmod({x}, {y})[1]",
            f"{x}.sum({self.choose(['', '-1', 'keepdims=True', 'dtype=float'])})",
        ]
        return self.add(self.choose(forms))

    def aliasing(self, x):
        forms = "{0} {0} +{0} {0}.T {0}.reshape(-1) {0}[...] {0}[::-1] {0}[0] {0}[j] {0}.copy() "
        forms += "{0}.astype(float) {0}.astype(float,copy=False) np.zeros_like({0}) {0}.max() "
        forms += "np.broadcast_to({0},{0}.shape) {0}.reshape(-1)[:1].reshape(()) np.where(s,s,2)"
        return self.add(self.choose(forms.split()).format(x))

    def in_place(self, x):
        y = self.partner(x)
        sign = self.choose(["+", "+", "-", "*", "//", "%"])
        forms = [f"{x} {sign}= {y}"] * 12 + [
            f"{x} /= 2",
            f"{x} **= 2",
            f"{x} |= {y} > 0",
            f"s {sign}= {y}",
            f"np.add({x}, {y}, out={x})",
            f"np.negative({y}, {x})",
            f"np.clip({x}, -1, 1, out={x})",
            self.choose([f"c {sign}= {x}", f"{x}[...] = {y}", f"{x}[{self.index(x)}] += 1"]),
        ]
        return self.run(self.choose(forms))

    def subclass(self, x):
        forms = "{0}*m m*{0} m+{0} np.add({0},m) m@{0} np.where({0}>0,m,0) np.maximum({0},m) m>{0} "
        forms += "np.dot({0},m) {0}.clip(m) m {0}+m.sum() {0}+np.asarray(m) {0}[m>0] m**{0}"
        return self.add(self.choose(forms.split()).format(x))

    def outcome(self, wrap):
        """The results, and the arguments and captures as they are afterwards."""
        arguments, captured = self.fresh(self.arguments), self.fresh(self.captured)
        scope = {"np": np, **captured}
        exec(self.source.replace(":\n", ":\n    global c\n", 1), scope)
        results = wrap(scope["f"])(**arguments)
        return [*results, *arguments.values(), captured["c"]]


def with_dynamic_rows(function):
    return lambda a, **others: jitkeep.jit(function)(jitkeep.dynamic(a), **others)


def verdict_on(program):
    try:
        expected = program.outcome(lambda f: f)
    except REFUSALS:
        expected = None
    try:
        found = program.outcome(with_dynamic_rows if program.is_dynamic else jitkeep.jit)
    except REFUSALS as error:
        message = str(error)
    else:
        assert expected is not None, "NumPy refuses it"
        for ours, numpys in zip(found, expected, strict=True):
            assert type(numpys) is np.ndarray or np.isscalar(numpys)
            assert_array_equal(ours, numpys, strict=True)
        return "agrees"
    assert not INTERNALS.search(message)
    return "both refuse" if expected is None else "refused"


P = Program


@pytest.mark.parametrize(
    ("kinds", "least_share"),
    [
        ([P.indexing, P.indexing, P.arithmetic], 0.8),
        ([P.in_place, P.in_place, P.aliasing, P.aliasing, P.arithmetic, P.indexing], 0.5),
        ([P.subclass, P.arithmetic, P.arithmetic, P.in_place], 0.2),
    ],
    ids=["indexing", "in place", "subclasses"],
)
def test_a_random_program_gives_numpys_answer_or_is_refused(kinds, least_share):
    verdicts = collections.Counter()
    for seed in range(FIRST_SEED, FIRST_SEED + PROGRAMS):
        program = Program(seed, kinds)
        try:
            verdicts[verdict_on(program)] += 1
        except AssertionError as error:
            error.add_note(f"seed {seed}:\n{program.source}")
            raise
    # Refusing everything would pass too.
    assert verdicts["agrees"] > least_share * (verdicts["agrees"] + verdicts["refused"]), verdicts
    assert verdicts["agrees"] > PROGRAMS / 10


def test_a_long_sum_takes_each_term_once():
    draw = np.random.default_rng(FIRST_SEED)
    for _ in range(PROGRAMS // 5):
        shape = draw.permutation(
            [draw.choice([2, 7, 17]), draw.choice([5, 35]), draw.integers(999)]
        )
        whole = draw.integers(-9, 9, shape + 1).astype(draw.choice(["float32", "float64"]))
        x = whole[1:, 1:, 1:].transpose(draw.permutation(3))
        axes = tuple(draw.permutation(3)[: draw.integers(1, 4)].tolist())
        given = jitkeep.dynamic(x, draw.integers(3)) if draw.random() < 0.3 else x
        assert_array_equal(jitkeep.jit(np.sum)(given, axes), x.sum(axes), f"{x.shape}, {axes}")
