"""Two calls share a result only if the function cannot tell their arguments apart."""

import collections
import dataclasses
import datetime
import decimal
import fractions
import functools
import hashlib
import itertools
import math
import mmap
import pathlib
import queue
import random
import struct
import types
import weakref
import zlib

import numpy as np
import pandas as pd
import pytest

import jitkeep


@dataclasses.dataclass(frozen=True)
class Box:
    content: object


class Labelled(Box):
    def __init__(self, content, label):
        super().__init__(content)
        object.__setattr__(self, "label", label)


class AlwaysEqual:
    __slots__ = ("content",)

    def __init__(self, content):
        self.content = content

    def __eq__(self, other):
        return True

    def __hash__(self):
        return 0

    def __getstate__(self):
        return None


class Tagged(np.ndarray):
    pass


class Number(float):
    pass


def tagged(tag):
    array = np.zeros(2).view(Tagged)
    array.tag = tag
    return array


def of_one_name(answer):
    return dataclasses.make_dataclass("Twin", ["content"], namespace={"answer": answer})


TWINS = [of_one_name(1), of_one_name(2)]
Pair = collections.namedtuple("Pair", "content")
NOON = datetime.datetime(2020, 1, 1, 12)
OTHER_NAN = struct.unpack("d", struct.pack("Q", 0x7FF8_0000_0000_0001))[0]


def leaves():
    """New objects each time. Most equal some other by ==."""
    square = np.arange(4.0).reshape(2, 2)
    return [
        *(0, False, 0.0, -0.0, 0j, complex(0, -0.0), Number(0), math.nan, OTHER_NAN, None, 2**70),
        *("", "a", b"a", bytearray(b"a"), pathlib.PurePosixPath("a"), np.str_("a")),
        *(
            decimal.Decimal("0"),
            decimal.Decimal("0.0"),
            fractions.Fraction(0),
            range(0),
            range(1, 1),
        ),
        *(np.float32(0), np.float64(0), np.int64(0), np.longlong(0), np.zeros(()), {0, 8}, {8, 0}),
        *(NOON, NOON.replace(fold=1), NOON.date(), NOON.replace(tzinfo=datetime.UTC)),
        NOON.replace(hour=13, tzinfo=datetime.timezone(datetime.timedelta(hours=1))),
        *(square.copy(), np.asfortranarray(square), square.T.copy().T[::1], square.astype(">f8")),
        *(square.repeat(2, 1)[:, ::2], square.view(np.recarray), tagged(1), tagged(2)),
        *(np.ma.array([1, 2], mask=mask) for mask in (False, [0, 1], [1, 0])),
        np.ma.array([1, 2], mask=[0, 1], fill_value=7),
        *(np.array([n, "a"], object) for n in (1, 1.0)),
        *(pd.DataFrame({"a": [n]}, index=[at]) for n in (1, 1.0, "x") for at in (0, 1)),
        *(pd.Series([1], name=name) for name in "ab"),
        *(math.sqrt, math.cos, np.sqrt, int, *TWINS),
    ]


CONTAINERS = [
    lambda x: (x,),
    lambda x: [x],
    lambda x: {"a": x, "b": 0},
    lambda x: {"b": 0, "a": x},
    lambda x: collections.OrderedDict(a=x, b=0),
    lambda x: collections.defaultdict(int, a=x, b=0),
    lambda x: collections.defaultdict(list, a=x, b=0),
    lambda x: collections.deque([x]),
    lambda x: collections.deque([x], maxlen=3),
    lambda x: types.SimpleNamespace(content=x),
    lambda x: types.MappingProxyType({"a": x, "b": 0}),
    lambda x: functools.partial(print, x),
    lambda x: Labelled(0, x),
    lambda x: Labelled(x, 0),
    Box,
    AlwaysEqual,
    Pair,
    *TWINS,
]


def observe(x):
    """What a function can learn of its argument, by other means than the key's."""
    seen = [type(x).__name__, getattr(x, "answer", None)]
    if isinstance(x, np.ndarray):
        seen += [x.strides, x.dtype.str, repr(x), getattr(x, "tag", None)]
    elif isinstance(x, float):
        seen.append(struct.pack("d", x))
    elif isinstance(x, (dict, types.MappingProxyType)):
        seen += [getattr(x, "default_factory", None), *map(observe, x.items())]
    elif isinstance(x, (tuple, list, collections.deque)):
        seen += [getattr(x, "maxlen", None), *map(observe, x)]
    elif isinstance(x, functools.partial):
        seen.append(observe(x.args))
    elif hasattr(x, "content"):
        seen += [observe(x.content), observe(getattr(x, "label", None))]
    else:
        seen.append(repr(x))
    return repr(seen)


def arguments(seed):
    chance = random.Random(seed)
    for _ in range(6):
        layers = chance.choices(CONTAINERS, k=chance.randrange(3))
        for leaf in leaves():
            yield functools.reduce(lambda inner, wrap: wrap(inner), layers, leaf)
    at = chance.randrange(len(leaves()))
    for wrap in CONTAINERS:
        yield wrap(leaves()[at])


@pytest.mark.parametrize("persist", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_memoize_agrees_with_the_uncached_call(seed, persist, counts):
    cached = jitkeep.memoize(observe, persist=persist)
    for argument in arguments(seed):
        assert cached(argument) == observe(argument)
    misses = counts.compiles + counts.disk_hits
    for argument in arguments(seed):
        assert cached(argument) == observe(argument)
    assert counts.compiles + counts.disk_hits == misses


@pytest.mark.parametrize("seed", range(4))
def test_a_static_argument_gets_its_own_trace(seed, counts):
    def checksums(static):
        return np.full(20, zlib.crc32(observe(static).encode()))  # Too long to be baked in.

    add = jitkeep.jit(lambda static, x: x + checksums(static))
    zero = np.zeros(20, np.int64)
    for _ in range(2):
        traces = counts.traces
        for argument in map(Box, arguments(seed)):
            assert add(argument, zero)[0] == checksums(argument)[0]
    assert counts.traces == traces


class Model:
    scale = 1

    def __init__(self):
        self.weights = np.ones(20)

    def predict(self, x):
        return x * self.weights * self.scale


@pytest.mark.parametrize("wrap", [jitkeep.jit, jitkeep.memoize])
def test_an_object_that_has_changed_is_another_argument(wrap, monkeypatch):
    predict, model, x = wrap(Model.predict), Model(), np.ones(20)
    assert predict(model, x)[0] == 1
    model.weights += 1
    assert predict(model, x)[0] == 2
    monkeypatch.setattr(Model, "scale", 5)
    assert predict(model, x)[0] == 10

    factor = 2
    call, closure = wrap(lambda function, x: function(x)), lambda x: x * factor
    assert call(closure, x)[0] == 2
    factor = 3
    assert call(closure, x)[0] == 3


@pytest.mark.parametrize("persist", [False, True])
def test_a_weak_type_is_another_type(persist):
    import jax.numpy as jnp

    widened = jitkeep.memoize(lambda x: str((x + jnp.float16(1)).dtype), persist=persist)
    assert [widened(jnp.asarray(1.0)), widened(jnp.float32(1))] == ["float16", "float32"]


@pytest.mark.parametrize("persist", [False, True])
def test_objects_with_no_state_are_told_apart_by_what_they_are(persist):
    class Marker:
        pass

    first, second = Marker(), Marker()
    is_first = jitkeep.memoize(lambda marker: marker is first, persist=persist)
    assert [is_first(first), is_first(second)] == [True, False]


@pytest.mark.parametrize("persist", [False, True])
def test_a_function_that_changes_its_argument_does_so_each_time(persist):
    draw = jitkeep.memoize(lambda source: source.random(), persist=persist)
    for _ in range(2):
        mine, plain = np.random.default_rng(0), np.random.default_rng(0)
        assert [draw(mine), draw(mine), mine.random()] == list(plain.random(3))


def test_reading_a_masked_array_does_not_change_it(counts):
    total = jitkeep.memoize(lambda values: values.filled().sum())
    assert [total(np.ma.array([1, 2], mask=[0, 1])) for _ in range(2)] == [1_000_000] * 2
    assert counts.compiles == 1


def test_what_is_used_up_by_reading_is_refused():
    with pytest.raises(TypeError, match=r"type generator .* used up"):
        jitkeep.memoize(list)(n for n in range(3))


@pytest.mark.parametrize("mark", [lambda x: x, jitkeep.dynamic])
def test_jit_refuses_a_subclass_also_after_a_plain_array(mark):
    square = jitkeep.jit(lambda x: x * x)
    square(mark(np.zeros(2)))
    with pytest.raises(TypeError, match="Tagged"):
        square(mark(tagged(1)))


def test_jit_tells_a_scalar_from_an_array_of_rank_0():
    @jitkeep.jit
    def increment(x):
        x += 1
        return x

    assert increment(np.float64(1)) == 2
    with pytest.raises(TypeError, match="argument"):
        increment(np.ones(()))


class Node:
    def __init__(self, following):
        self.following = following


def test_a_graph_of_objects_may_have_any_depth():
    nodes = list(itertools.accumulate(range(5000), lambda last, _: Node(last), initial=Node(None)))
    end = jitkeep.memoize(lambda _: nodes[0].following)
    assert end(nodes[-1]) is None
    nodes[0].following = 1
    assert end(nodes[-1]) == 1


def test_state_counts_wherever_it_is(tmp_path):
    class Local:
        def method(self):
            return 1

    settings, node, frame = types.ModuleType("settings"), Node(1), pd.DataFrame({"a": [1]})
    settings.rate = frame.unit = 1
    with mmap.mmap(-1, 1) as mapped, open(tmp_path / "log", "w") as log:
        for argument, read, change in (
            (settings, lambda x: x.rate, lambda x: setattr(x, "rate", 2)),
            (frame, lambda x: x.unit, lambda x: setattr(x, "unit", 2)),
            (weakref.proxy(node), lambda x: x.following, lambda x: setattr(x, "following", 2)),
            (Local(), lambda x: x.method(), lambda _: setattr(Local, "method", lambda _: 2)),
            (hashlib.md5(), lambda x: x.hexdigest(), lambda x: x.update(b"a")),
            (queue.SimpleQueue(), lambda x: x.empty(), lambda x: x.put(1)),
            (mapped, lambda x: x[0], lambda x: x.write(b"a")),
            (log, lambda x: x.tell(), lambda x: x.write("a")),
        ):
            cached = jitkeep.memoize(read)
            before = cached(argument)
            change(argument)
            assert before != cached(argument) == read(argument)
    with open(tmp_path / "log", "r+") as file, pytest.raises(TypeError, match="used up"):
        cached(file)
