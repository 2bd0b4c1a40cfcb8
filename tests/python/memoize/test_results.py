"""No write of a caller's changes what a memoised function gives later."""

import asyncio
import collections
import dataclasses
import gc
import threading
import weakref

import numpy as np
import pandas as pd
import pytest

import jitkeep


@dataclasses.dataclass
class Fit:
    terms: list


class Plan:
    def __init__(self):
        self.steps = [0]


def counter():
    seen = [0]
    return lambda: seen


# How to make a result, and how to reach something in it that can be written.
RESULTS = {
    "array": (lambda: np.zeros(2), lambda result: result),
    "list": (lambda: [0], lambda result: result),
    "nested": (lambda: (1, {"a": [np.zeros(2)]}), lambda result: result[1]["a"][0]),
    "objects": (lambda: np.array([[0], None], object), lambda result: result[0]),
    "deque": (lambda: collections.deque([[0]]), lambda result: result[0]),
    "masked": (lambda: np.ma.array([0, 1], mask=[0, 0]), lambda result: result.mask),
    "frame": (lambda: pd.DataFrame({"a": [0]}), lambda result: result.loc),
    "dataclass": (lambda: Fit([0]), lambda result: result.terms),
    "object": (Plan, lambda result: result.steps),
    "object in a list": (lambda: [Plan(), threading.Lock()], lambda result: result[0].steps),
    "closure": (counter, lambda result: result()),
}


@pytest.mark.parametrize("name", RESULTS)
def test_a_write_to_a_result_shows_in_no_later_one(name):
    make, reach = RESULTS[name]
    cached = jitkeep.memoize(make)
    for _ in range(3):
        result = cached()
        part = reach(result)
        assert np.all(part[0] == 0)
        part[0] = 1


@pytest.mark.parametrize("name", RESULTS)
def test_a_result_that_nobody_writes_is_made_once(name):
    calls = []
    cached = jitkeep.memoize(lambda: calls.append(1) or RESULTS[name][0]())
    assert len({type(cached()) for _ in range(3)}) == len(calls) == 1


def growing_plans(*sizes):
    remaining = iter(sizes)

    def make():
        plan = Plan()
        plan.scratch = bytes(next(remaining))
        return plan

    return jitkeep.memoize(make)


def test_a_result_that_is_made_again_is_charged_its_new_size():
    cached = growing_plans(0, 4 << 20, 4 << 20)
    for _ in range(2):
        cached().steps.append(1)
        plan = cached()
        assert cached() is plan
        assert 4 << 20 < jitkeep.stats().memory_bytes < 5 << 20
    cached.clear()
    assert jitkeep.stats().memory_bytes < 1 << 20


def test_a_result_that_is_made_again_is_not_kept_beyond_the_limit():
    jitkeep.configure(memory_limit="1MiB")
    cached = growing_plans(0, 4 << 20)
    cached().steps.append(1)
    watched = weakref.ref(cached())
    gc.collect()
    assert watched() is None


def test_a_write_to_a_loaded_result_shows_in_no_later_one(counts):
    cached = jitkeep.memoize(lambda: np.zeros(3), persist=True)
    cached()
    jitkeep.clear()
    cached()[0] = 1
    assert not cached().any()
    assert counts.disk_hits == 1


def test_a_view_of_an_argument_neither_follows_it_nor_keeps_it():
    head, buffer = jitkeep.memoize(lambda values: values[:2]), np.zeros(1 << 20)
    head(buffer)
    buffer += 7
    assert not head(np.zeros(1 << 20)).any()
    watched = weakref.ref(buffer)
    del buffer
    assert watched() is None
    assert jitkeep.stats().memory_bytes < 1 << 20


def test_a_private_mapping_is_not_given_again_once_it_is_written(tmp_path):
    np.save(tmp_path / "file.npy", np.zeros(2))
    load = jitkeep.memoize(lambda: np.load(tmp_path / "file.npy", mmap_mode="c"))
    load()[0] = 9
    assert load()[0] == 0


def test_a_hit_has_what_pickle_would_leave_out():
    @jitkeep.memoize
    def lengths():
        frame = pd.DataFrame({"a": [1]})
        frame.unit = "m"
        return frame

    assert lengths().unit == lengths().unit == "m"


def test_each_caller_draws_the_same_numbers():
    seeded = jitkeep.memoize(np.random.default_rng)
    sources = [seeded(0) for _ in range(3)]
    assert len({source.random() for source in sources}) == 1


def test_what_has_a_finalizer_is_never_copied():
    freed = []

    @dataclasses.dataclass
    class Handle:
        address: int

        def __del__(self):
            freed.append(self.address)

    cached = jitkeep.memoize(lambda: {"handle": Handle(7)})
    assert cached()["handle"] is cached()["handle"]
    jitkeep.clear()
    gc.collect()
    assert freed == [7]


def test_share_gives_the_very_same_object():
    cached = jitkeep.memoize(lambda: [0], share=True)
    cached().append(1)
    assert cached() is cached()
    assert cached() == [0, 1]


def count(n):
    yield from range(n)


async def fetch(n):
    return list(range(n))


@pytest.mark.parametrize("persist", [False, True])
@pytest.mark.parametrize(
    ("function", "use"),
    [(count, list), (fetch, asyncio.run), (lambda n: [iter(range(n))], lambda r: list(r[0]))],
)
def test_what_serves_once_is_made_for_each_call(function, use, persist):
    cached = jitkeep.memoize(function, persist=persist)
    assert list(map(use, [cached(3), cached(3), cached(3)])) == [[0, 1, 2]] * 3
