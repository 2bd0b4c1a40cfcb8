import dataclasses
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
    for _ in range(2):
        record(a=1, b=2)
        record(b=2, a=1)
    assert len(calls) == len(arguments()) + 2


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


def test_two_functions_of_one_name_share_nothing():
    assert [jitkeep.memoize(lambda n=n: n)() for n in range(3)] == [0, 1, 2]


def test_evicted_results_are_freed():
    jitkeep.configure(memory_limit="10MiB")
    table = jitkeep.memoize(lambda n: {"rows": [np.full(1 << 20, n, np.uint8)]}, share=True)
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


@pytest.mark.parametrize(
    "code",
    [
        "depth = jitkeep.memoize(lambda n: n and 1 + depth(n - 1))",
        "depth = jitkeep.memoize(lambda n: n and 1 + depth(n - 1), persist=True)",
        "depth = lambda n: jitkeep.jit(lambda x: np.int32(0))(nested(n)) + n",
        "depth = lambda n: jitkeep.memoize(lambda: nested(n))() and n",
        "depth = jitkeep.jit(lambda n: np.int32(n and 1 + depth(n - 1)))",
    ],
    ids=["calls", "stored calls", "arguments", "results", "traces"],
)
def test_what_nests_too_deep_for_the_stack_raises(host, code):
    output = host.run(f"""
        import functools, sys, threading, numpy as np, jitkeep
        sys.setrecursionlimit(1_000_000)
        nested = lambda n: functools.reduce(lambda inner, _: [inner], range(n), [])
        {code}
        def run():
            try:
                depth(100_000)
            except RecursionError:
                print("refused")
            print(depth(10))
        threading.stack_size(1 << 20)
        threading.Thread(target=run).start()
    """)
    assert output.split()[-1] == "10"


def test_exit_is_clean_while_daemon_threads_miss(host):
    for _ in range(10):
        output = host.run("""
            import itertools, sys, threading, time, jitkeep
            sys.setswitchinterval(1e-5)
            pair = jitkeep.memoize(lambda n: [n, 1 // (n % 5)])
            numbers = itertools.count()
            def work():
                while True:
                    try:
                        pair(next(numbers))
                    except ZeroDivisionError:
                        pass
            for _ in range(8):
                threading.Thread(target=work, daemon=True).start()
            time.sleep(0.05)
            print(pair(1))
        """)
        assert output == "[1, 1]"


def test_new_arguments_are_no_storm(host):
    _, messages = host.run_covered("""
        import time, jitkeep
        slow = jitkeep.memoize(lambda n: time.sleep(0.003))
        for n in range(60):
            slow(n)
    """)
    assert "storm" not in messages


def test_no_arguments_value_leaves_the_process(host):
    output, messages = host.run_covered(
        """
        import dataclasses, numpy as np, jitkeep
        @dataclasses.dataclass(frozen=True)
        class Login:
            token: str
        connect = jitkeep.memoize(lambda *given, **named: 1)
        twice = jitkeep.jit(lambda x, *given, **named: x * len(given))
        for n in (1, 2):
            secrets = [f"hush-{n}", Login(f"hush-{n}"), [b"hush-"], 987654320 + n][: 2 + n]
            connect(*secrets, token=f"hush-{n}")
            twice(np.ones(3), *secrets, token=f"hush-{n}")
            jitkeep.jit(np.multiply)(np.ones(3), 987654320.0 + n)
        print(jitkeep.explain())
        """,
        JITKEEP_LOG="info",
    )
    shown = output + messages + host.cachectl("explain") + host.cachectl("list", "--json")
    assert "static argument 0 changed from str #" in shown
    stored = b"".join(p.read_bytes() for p in (host.folder / "cache").rglob("*") if p.is_file())
    assert "hush-" not in shown
    assert "98765432" not in shown
    assert b"hush-" not in stored


def test_a_trim_frees_results_while_the_program_waits(host):
    with host.start("""
        import threading, weakref, numpy as np, jitkeep
        freed = threading.Event()
        weakref.finalize(jitkeep.memoize(np.ones, share=True)(1000), freed.set)
        print("ready", flush=True)
        print(freed.wait(60))
    """) as program:
        program.stdout.readline()
        host.cachectl("trim", "--pid", program.pid)
        assert program.stdout.read() == "True\n"
