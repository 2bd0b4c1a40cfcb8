"""The GIL, Ctrl-C, threads and child processes."""

import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import jitkeep


def test_threads_share_compiles_and_get_their_own_results(counts):
    scale = jitkeep.jit(lambda x: x * 7 + 2)

    def work(number):
        return all(scale(np.full(1 + n % 5, number))[0] == number * 7 + 2 for n in range(500))

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(8)))
    assert counts.compiles == 3  # For the length 1, for the first other, and for the rest.


@pytest.mark.parametrize("is_warm", [False, True])
def test_another_thread_runs_during_a_compile_and_a_long_kernel(is_warm):
    spin = jitkeep.jit(lambda x, n: jitkeep.fori_loop(0, n, lambda _, c: jitkeep.sin(c), x))
    arguments = (np.float64(1), np.int64(3_000_000 if is_warm else 1))
    if is_warm:
        spin(*arguments)
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # So the GIL moves only if we let go of it.
    try:
        other.start()
        go.set()
        spin(*arguments)
        assert ran
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_ctrl_c_ends_a_compile_and_the_program_goes_on(host):
    helpers, real = host.folder / "helpers", host.build / "libexec" / "jitkeep"
    helpers.mkdir()
    (helpers / "jitkeep-store").symlink_to(real / "jitkeep-store")
    (helpers / "real").symlink_to(real / "jitkeep-mlir")
    (helpers / "jitkeep-mlir").write_text(
        '#!/bin/sh\nmkdir "$0.once" 2>/dev/null && exec sleep 600\nexec "${0%/*}/real"\n'
    )
    (helpers / "jitkeep-mlir").chmod(0o700)
    code = """
        import os, signal, threading, time, numpy as np, jitkeep
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def announce():
            while not os.path.exists("helpers/jitkeep-mlir.once"):
                time.sleep(0.01)
            print("compiling", flush=True)
        threading.Thread(target=announce).start()
        negate = jitkeep.jit(lambda x: -x)
        try:
            negate(np.int32(1))
        except KeyboardInterrupt:
            print("interrupted", negate(np.int32(1)))
    """
    with host.start(code, JITKEEP_HELPER_DIR=helpers) as program:
        program.stdout.readline()
        program.send_signal(signal.SIGINT)
        assert program.stdout.read() == "interrupted -1\n"


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool_of_processes_shares_kernels(host, method):
    assert (
        host.run(
            f"""
        import multiprocessing, threading, numpy as np, jitkeep
        @jitkeep.jit
        def total(x):
            return x.sum()
        def work(n):
            return int(total(np.ones(n)))
        if __name__ == "__main__":
            busy = jitkeep.memoize(lambda n: [n])
            threading.Thread(target=lambda: [busy(n) for n in range(20_000)]).start()
            with multiprocessing.get_context("{method}").Pool(3) as pool:
                results = pool.map(work, [1, 2, 3] * 4, chunksize=1)
                assert pool.apply(total, [np.ones(3)]) == 3
            print(results == [1, 2, 3] * 4)
    """,
            JITKEEP_AUTO_DYNAMIC="off",
        )
        == "True"
    )
    assert host.cachectl("list").count("total") == 3


def test_exits_while_daemon_threads_call(host):
    assert (
        host.run("""
        import itertools, threading, numpy as np, jitkeep
        jitkeep.configure(memory_limit="1MiB")
        negate, table = jitkeep.jit(lambda x: -x), jitkeep.memoize(np.ones)
        started = threading.Barrier(4)
        def spin(action):
            action(1)
            started.wait()
            for n in itertools.count(1):
                action(n)
        for action in (lambda n: negate(np.ones(n)), lambda n: negate(np.ones(99999)), table):
            threading.Thread(target=spin, args=[action], daemon=True).start()
        started.wait()
        print("done")
    """)
        == "done"
    )
