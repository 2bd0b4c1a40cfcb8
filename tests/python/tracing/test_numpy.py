"""The corners of NumPy's meaning: awkward numbers, changes in place, errors and long sums."""

import contextlib
import enum
import itertools
import math
import operator
import re

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jitkeep
from jitkeep import jit

pytestmark = pytest.mark.filterwarnings("ignore")

RANDOM = np.random.default_rng(2)
A = RANDOM.uniform(0.5, 2, (4, 6))
CUBE = RANDOM.uniform(-2, 2, (3, 6, 5))
DTYPES = ["bool", "int32", "int64", "float16", "float32", "float64"]


def awkward(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if dtype.startswith("int"):
        return np.array([0, 1, -1, 2, 7, -7, np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    limits = np.finfo(dtype)
    sizes = np.array([0, 0.1, 1, 2.5, 7, limits.smallest_subnormal, limits.max, np.inf], dtype)
    return np.concatenate([sizes, -sizes, [np.nan]], dtype=dtype)


def assert_same(found, expected, *, signs=True):
    assert_array_equal(found, expected, strict=True)
    if signs:
        zeros = expected == 0
        assert_array_equal(np.signbit(found[zeros]), np.signbit(expected[zeros]))


def assert_all_same(functions, *arguments, signs=True):
    """In one kernel, which leaves out what is refused."""

    def all_of(numbers, *operands):
        results = {}
        for number in numbers:
            with contextlib.suppress(TypeError, OverflowError, ValueError, jitkeep.Error):
                results[number] = functions[number](*operands)
        return results

    def try_each(*operands):
        traced.extend(all_of(range(len(functions)), *operands))
        raise KeyError("Nothing needs compiling yet.")

    traced = []
    with pytest.raises(KeyError):
        jit(try_each)(*arguments)
    found, expected = jit(all_of)(traced, *arguments), all_of(range(len(functions)), *arguments)
    assert len(found) >= len(expected) / 3
    for number, result in found.items():
        assert_same(result, expected[number], signs=signs)


EXACT = [operator.add, operator.sub, operator.mul, operator.truediv, operator.floordiv]
EXACT += [operator.mod, operator.lt, operator.ge, operator.eq, operator.ne]


@pytest.mark.parametrize(("left", "right"), [*itertools.combinations_with_replacement(DTYPES, 2)])
def test_arithmetic_on_awkward_numbers_is_numpys_to_the_bit(left, right):
    a, b = awkward(left)[:, None], awkward(right)
    assert_all_same([*EXACT, lambda a, b: b // a, lambda a, b: b.astype(left), np.logical_or], a, b)
    # NumPy leaves open which of two zeros these give.
    assert_all_same([np.minimum, np.maximum, lambda a, b: np.clip(a, b, 3)], a, b, signs=False)


class Level(enum.IntEnum):
    HIGH = 3


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_number_beside_a_tensor_has_numpys_dtype(dtype):
    numbers = [True, -3, 2**40, 0.1, np.float32(3), Level.HIGH]
    operators = [operator.add, operator.floordiv, operator.mod, operator.lt, np.dot]
    functions = [lambda x, f=f, n=n: f(x, n) for f in operators for n in numbers]
    functions += [np.square, np.negative, abs, np.sqrt, lambda x: x**2, lambda x: -7 % x]
    functions += [lambda x: x.clip(-(2**40), 2**40), lambda x: np.clip(x, 0.5, np.float32(2))]
    assert_all_same(functions, awkward(dtype), signs=False)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_a_power_of_one_half_is_a_root_where_it_is_in_numpy(dtype):
    x = np.array([-np.inf, -0.0, -1, 4], dtype)
    powers = [
        lambda x, e: x**0.5,
        lambda x, e: np.power(x, 0.5),
        lambda x, e: x**e,
        lambda x, e: x ** (x.astype(bool) * 0 + e),
        lambda x, e: x[0] ** 0.5,
    ]
    assert_all_same(powers, x, np.dtype(dtype).type(0.5))


def test_an_f64_is_rounded_once_to_f16():
    x = RANDOM.normal(size=200_000) * 10.0 ** RANDOM.integers(-8, 6, 200_000)
    assert (x.astype("f4").astype("f2") != x.astype("f2")).any()
    assert_same(jit(lambda x: x.astype("f2"))(x), x.astype("f2"))


EVERYDAY = [
    lambda a, c: (a % 0.3, 5 // a, *divmod(a, 0.7), *np.divmod(3, a), np.mod(c, a[0, :5])),
    lambda a, c: (a.dot(a.T), np.dot(a, c), np.dot(a[0], c), np.dot(c.T, c[:, :3]), a.dot(2)),
    lambda a, c: (np.dot(a[0], a[1]), np.dot(a.astype("f4"), 2.0), np.dot(a[:, :0], c[:, :0])),
    lambda a, c: (a.clip(1, 1.5), a.clip(1), np.clip(a, None, a[0]), np.clip(a, min=1.5, max=1)),
    lambda a, c: (a.std(), c.std(1, ddof=1), np.var(c, (0, -1), keepdims=True), (a > 1).var(0)),
    lambda a, c: (a.astype("f4").std(dtype="f8"), a[:0].var(), a[:1].var(0, ddof=2), a[0, 0].std()),
    lambda a, c: (a[:0].sum(0), a[:0].mean(), a[:0].max(1), np.concatenate([a, c], None)),
    lambda a, c: (1 / (-0.0 * a[:1]).sum(0), 1 / (-0.0 * a[0, 0]).mean()),
    lambda a, c: (c[:, 0, ..., [1, 2]], c[[0, 2], :, [[1], [-1]]], c[..., CUBE[0] > 0], c[[]]),
]


@pytest.mark.parametrize("function", EVERYDAY)
def test_everyday_functions_agree(function):
    for found, expected in zip(jit(function)(A, CUBE), function(A, CUBE), strict=True):
        assert_allclose(found, expected, 1e-6 if found.dtype == "f4" else 1e-12, strict=True)


def test_scipys_functions_have_scipys_dtypes():
    special = pytest.importorskip("scipy.special", reason="SciPy is not installed")
    for function in (lambda a: special.erf(a.astype("f2")), lambda a: special.expit(a > 1)):
        assert_allclose(jit(function)(A), function(A), 1e-12, strict=True)


def test_they_have_names_in_jitkeep_and_take_dynamic_axes():
    def everyday(space, a):
        return (
            *space.divmod(a, 0.3),
            space.floor_divide(a, a.shape[0] // 3),
            space.remainder(a, a.shape[0] % 3),
            space.dot(a.T, a),
            space.clip(a, 1, 1.5),
            space.std(a, 0, ddof=1),
            space.var(a),
            a[[-1, 0], [1, 2]],
            a.astype("f4") / np.sqrt(a.shape[0]),
        )

    found = jit(lambda a: everyday(jitkeep, a))(jitkeep.dynamic(A))
    for ours, numpys in zip(found, everyday(np, A), strict=True):
        assert_allclose(ours, numpys, 1e-12, strict=True)


@pytest.mark.parametrize(
    "function",
    [
        lambda a: (7.3 * a % a[0] * a).sum() + (7 // a * a).sum(),
        lambda a: np.dot(a, CUBE).std() + a.var(0, ddof=1).dot(a[1]),
        lambda a: (a.clip(0.8, a[1] + 0.1) ** 2).sum() + (a**0.5).sum() + (a ** a[0, 0]).sum(),
        lambda a: operator.imul(a[[0, 0, 3], [1, 1, 2]], a[0, :3]).sum(),
    ],
)
def test_their_gradients_are_the_slopes_of_numpys_results(function):
    steps = np.eye(A.size).reshape(-1, *A.shape) * 1e-6
    slopes = [(function(A + step) - function(A - step)) / 2e-6 for step in steps]
    assert_allclose(jitkeep.grad(function)(A).ravel(), slopes, atol=1e-6)


def test_a_change_in_place_reaches_every_name_and_keeps_the_dtype():
    def update(x, rate):
        y = x.astype("f4")
        alias, before, total = y, y.copy(), y.max()
        first = total
        rate *= 2
        y += x * rate
        y @= np.eye(6)
        total += x.max()
        return alias, before, first, total

    for found, expected in zip(jit(update)(A, np.int32(2)), update(A, np.int32(2)), strict=True):
        assert_array_equal(found, expected, strict=True)


def test_a_body_changes_only_its_own_copy():
    def doubled(x):
        x *= 2
        return x

    def both(x):
        looped = jitkeep.fori_loop(0, 3, lambda i, carry: doubled(carry), x)
        return x, looped, jitkeep.cond(x[0, 0] > 0, doubled, doubled, x)

    assert_array_equal(jit(both)(A), [A, A * 8, A * 2])


def test_a_result_shares_no_memory():
    same, view, again = jit(lambda x: (x, x[::-1], x))(A)
    assert not any(itertools.starmap(np.shares_memory, [(same, A), (view, A), (same, again)]))


def test_a_marked_array_is_a_constant_beside_a_tensor():
    inner = jit(lambda x, y: x + y.T.T)
    assert_array_equal(jit(lambda x: inner(x, jitkeep.dynamic(A)))(A), A + A)


def test_a_capture_counts_as_it_was_when_it_was_used():
    def accumulate(x):
        step = np.ones(6 * 4).reshape(4, 6)
        y = x + step
        step += 1
        return y + step

    assert_array_equal(jit(accumulate)(A), accumulate(A))


def in_a_loop(x, i):
    return jitkeep.fori_loop(0, 2, lambda k, total: total + x[i * k], 0.0)


def in_a_condition(x, i):
    return jitkeep.while_loop(lambda k: x[k] < x.sum() * (i > 3), lambda k: k + 1, 0) + x[i]


LOOKUPS = [
    lambda x, i: x[i],
    lambda x, i: np.take(x, np.stack([i, i * 0])).max(),
    lambda x, i: {"found": jit(operator.getitem)(x, i)}["found"],
    in_a_loop,
    in_a_condition,
    lambda x, i: jitkeep.scan(lambda _, k: (None, in_a_loop(x, k)), None, i[None])[1][0],
    lambda x, i: jitkeep.cond(i > 0, lambda: x[i], lambda: x[i + 100]),
    lambda x, i: jitkeep.value_and_grad(in_a_loop)(x, i)[0],
]


@pytest.mark.parametrize("lookup", LOOKUPS)
def test_an_index_out_of_range_raises_when_the_kernel_has_run(lookup):
    x, jitted = np.array([0.0, 1, 2, 3]), jit(lookup)
    for given in (x, jitkeep.dynamic(x)):
        assert jitted(given, np.int32(3)) == 3
        with pytest.raises(IndexError, match="out of range for axis 0"):
            jitted(given, np.int32(4))


def test_a_call_that_raises_writes_nothing():
    pick, out = jit(lambda x, i: (x[i], 2**i)), (np.zeros(6), np.zeros((), np.int64))
    for index, error in [(4, IndexError), (-1, ValueError)]:
        with pytest.raises(error, match=r"out of range|negative power"):
            pick.call_into(out, A, np.int64(index))
    assert not out[0].any()
    assert pick.call_into(out, A, np.int64(3)) is out
    assert (out[0].tolist(), out[1]) == (A[3].tolist(), 8)


def through_a_view(x):
    y = x * 1
    row = y[0]
    row += 1
    return y


def from_a_loop(x):
    y = x * 1
    return jitkeep.fori_loop(0, 2, lambda i, carry: operator.iadd(y, carry), x)


@pytest.mark.parametrize(
    ("traced", "words"),
    [
        (lambda a: operator.isub(a, 1), "-= would change an argument"),
        (lambda a: np.exp(a, out=a), "out= would change an argument"),
        (lambda a: operator.iadd(a[0], 1), "would change an argument"),
        (lambda a: operator.iadd(np.ones((4, 6)), a), "into a NumPy array"),
        (lambda a: operator.iadd(a.astype(int), 0.5), "cannot store float64"),
        (lambda a: operator.iadd(a[0] * 1, a), "broadcast"),
        (lambda a: operator.imatmul(a * 1, a[:1].T), "shape"),
        (lambda a: jit(lambda d: d.update(w=a * 2))({"w": a}), "changed a list or dict"),
        (through_a_view, "through a view"),
        (from_a_loop, "outside the loop"),
        (lambda a: a * np.matrix(A), "a matrix"),
        (lambda a: a + np.ma.masked_less(A, 1), "masked array"),
        (np.emath.sqrt, "scimath.sqrt"),
        (np.linalg.norm, "numpy.linalg.norm"),
        (np.arctan, "numpy.arctan"),
        (np.add.accumulate, "numpy.add.accumulate"),
        (lambda a: a.cumsum(), "ndarray.cumsum"),
        (lambda a: a.sum(where=A > 1), "numpy.sum.*'where'"),
        (lambda a: np.add(a, 1, dtype="f4"), "numpy.add with 'dtype'"),
        (lambda a: np.reshape(a, -1, order="F"), "numpy.reshape.*'order'"),
        (lambda a: np.where(a), "numpy.where"),
        (lambda a: a.std(dtype="f4"), "dtype=float32"),
        (lambda a: a + None, "not None"),
        (lambda a: a & a, "bitwise_and"),
        (lambda a: (a > 1) ** 2, "int8"),
        (lambda a: jitkeep.exp(a, a), r"exp\(\) takes"),
        (lambda a: bool(a == a), "no value"),
        (lambda a: a[: a.shape[0] - 1], "dynamic axis"),
        (lambda a: range(a.shape[0]), "dynamic axis"),
        (lambda a: jitkeep.max_pool(a[None, ..., None], a.shape), "dynamic axis"),
        (lambda a: [1.0] * a.shape[0], "repeated"),
    ],
)
def test_a_refusal_names_its_cause_and_no_internal(traced, words):
    errors = (TypeError, AttributeError, jitkeep.Error)
    with pytest.raises(errors, match=words) as refusal:
        jit(traced, name="f")(jitkeep.dynamic(A) if words in ("dynamic axis", "repeated") else A)
    assert not re.search(r"_core|Value\b|C\+\+|::|<locals>|<lambda>\(", str(refusal.value))


def test_a_refused_graph_leaves_no_memory(host):
    kept, message = host.run("""
        import jitkeep, numpy as np
        resident = lambda: int(open("/proc/self/statm").read().split()[1]) * 4096 >> 20

        @jitkeep.jit
        def unrolled(x, steps):
            for _ in range(steps):
                x = jitkeep.softmax(x)
            return x

        unrolled(np.ones(16), 1)
        before = resident()
        try:
            unrolled(np.ones(16), 1_000_000)
        except jitkeep.Error as error:
            print(resident() - before, error)
    """).split(maxsplit=1)
    assert int(kept) < 16
    assert "An ordinary loop" in message


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("length", [500, 2_000, 30_011, 3_000_000])
def test_long_sums_are_as_accurate_as_numpys(dtype, length):
    def sums(x, ones):
        gradient = jitkeep.grad(lambda factor: (x * factor).sum())(ones[0])
        return x.sum(), x.mean() * length, x @ ones, gradient, (x[:, None] * ones[:3]).sum(0)[0]

    for x in (np.full(length, 0.1, dtype), RANDOM.uniform(size=length).astype(dtype)):
        exact = math.fsum(x.tolist())
        for given in (x, jitkeep.dynamic(x)):
            for total in jit(sums)(given, np.ones(length, dtype)):
                # NumPy's own sum of the tenths is off by up to 2.
                assert abs(float(total) / exact - 1) <= 3 * np.finfo(dtype).eps
