import dataclasses
import functools
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import jitkeep


@dataclasses.dataclass
class Options:
    depth: int


def test_exit_waits_for_a_value_that_the_background_thread_is_freeing(host):
    code = """
        import os, threading, time, jitkeep
        began = threading.Event()
        class Slow:
            def __del__(self, began=began, sleep=time.sleep, write=os.write):
                began.set(), sleep(0.3), write(1, b"freed")
        jitkeep.memoize(Slow)()
        began.wait()
    """
    assert host.run(code, JITKEEP_MEMORY_SOFT_LIMIT=0) == "freed"


def test_tells_arguments_apart_by_content():
    calls = []
    record = jitkeep.memoize(lambda *args, **kwargs: calls.append(args))

    def arguments():
        arrays = [np.zeros(2), np.zeros(2, np.int64), np.zeros((2, 1)), np.array([0.0, 1.0])]
        return [
            1,
            1.0,
            True,
            0.0,
            -0.0,
            "1",
            [1],
            (1,),
            {1},
            {1: 2},
            Options(1),
            Options(2),
            len,
            *arrays,
        ]

    for argument in arguments() + arguments():
        record(argument)
    assert len(calls) == len(arguments())
    record(a=1, b=2)
    record(b=2, a=1)
    assert len(calls) == len(arguments()) + 1


class Foreign:
    """An array of another library, which like a torch.Tensor hashes by identity."""

    def __init__(self, elements):
        self.elements = elements

    def __dlpack__(self, **options):
        return self.elements.__dlpack__(**options)


def test_reads_every_kind_of_array_by_content(tmp_path):
    total = jitkeep.memoize(lambda array: np.from_dlpack(array).sum())
    mapped = np.memmap(tmp_path / "file", np.int32, "w+", shape=3)
    for value in (1, 2):
        mapped[:] = value
        assert total(mapped) == 3 * value
    foreign = Foreign(np.zeros(3))
    assert total(foreign) == 0
    foreign.elements += 1
    assert total(foreign) == 3
    with pytest.raises(TypeError, match="MaskedArray"):
        total(np.ma.ones(3))


def test_two_functions_of_one_name_share_nothing():
    assert [jitkeep.memoize(lambda n=n: n)() for n in range(3)] == [0, 1, 2]


def test_evicted_results_are_freed():
    jitkeep.configure(memory_limit="10MiB")
    table = jitkeep.memoize(lambda n: {"rows": [np.full(1 << 20, n, np.uint8)]})
    made = [weakref.ref(table(n)["rows"][0]) for n in range(50)]
    assert 5 <= sum(array() is not None for array in made) <= 10
    jitkeep.clear()
    assert not any(array() is not None for array in made)


def test_threads_wait_for_one_call():
    calls = []
    together = threading.Barrier(8)
    slow = jitkeep.memoize(lambda: calls.append(sum(range(1_000_000))) or object())

    def ask(_):
        together.wait()
        return slow()

    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(ask, range(8)))) == len(calls) == 1


def test_an_exception_is_raised_as_it_was_and_not_kept():
    answers = iter([KeyError("first"), 2])

    @jitkeep.memoize
    def flaky():
        if isinstance(answer := next(answers), Exception):
            raise answer
        return answer

    with pytest.raises(KeyError, match="first"):
        flaky()
    assert flaky() == 2


def test_may_call_itself():
    @jitkeep.memoize
    def fibonacci(n):
        return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)

    assert fibonacci(60) == 1548008755920


def test_another_process_loads_a_result_until_the_code_changes(host):
    program = """
        import jitkeep
        @jitkeep.memoize(persist=True)
        def plan(n):
            print("built", end=" ")
            return [n * FACTOR]
        print(plan(3))
    """
    assert host.run(program.replace("FACTOR", "2")) == "built [6]"
    assert host.run(program.replace("FACTOR", "2")) == "[6]"
    assert host.run(program.replace("FACTOR", "3")) == "built [9]"
    assert "plan" in host.cachectl("list")


def test_a_stored_key_covers_parameter_names_and_partial_arguments():
    def stored(function):
        return jitkeep.memoize(function, persist=True)

    assert stored(lambda a, b: a - b)(a=5, b=3) == 2
    assert stored(lambda b, a: b - a)(a=5, b=3) == -2
    assert [stored(functools.partial(lambda a, b: a - b, n))(1) for n in (5, 7)] == [4, 6]


def test_a_spawned_worker_loads_what_its_parent_stored(host):
    output = host.run("""
        import multiprocessing, jitkeep
        @jitkeep.memoize(persist=True)
        def plan():
            print("built", flush=True)
        if __name__ == "__main__":
            plan()
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                pool.apply(plan)
    """)
    assert output == "built"


def test_a_stored_key_refuses_what_has_no_lasting_content():
    with pytest.raises(TypeError, match="stored key"):
        jitkeep.memoize(lambda x: 1, persist=True)(object())


def test_a_trim_frees_results_while_the_program_waits(host):
    with host.start("""
        import threading, weakref, numpy as np, jitkeep
        freed = threading.Event()
        weakref.finalize(jitkeep.memoize(np.ones)(1000), freed.set)
        print("ready", flush=True)
        print(freed.wait(60))
    """) as program:
        program.stdout.readline()
        host.cachectl("trim", "--pid", program.pid)
        assert program.stdout.read() == "True\n"
