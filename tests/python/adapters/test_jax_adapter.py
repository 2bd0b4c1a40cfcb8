"""Unedited JAX programs under cachectl run."""

import json
import os
import re
import socket
import subprocess
import textwrap
from pathlib import Path

import jax
import pytest

from conftest import CACHECTL

START = """
    import collections, os, jax, jax.numpy as jnp, numpy as np
    jax.config.update("jax_num_cpu_devices", 2)
    other = jax.jit(lambda x: jnp.tanh(x).sum())
    lengths = iter(range(1, 10**6))
    def churn(shapes):
        for _ in range(shapes):
            other(np.ones(next(lengths), np.float32))
    def attempt(function, *args):
        try:
            function(*args)
        except RuntimeError as error:
            print(str(error).partition(" was traced again")[0])
"""

EVERY_KIND = """
    x, traces, seen = np.float32([[1, 2, 3], [4, 5, 6]]), collections.Counter(), []
    mesh = jax.sharding.Mesh(jax.devices(), ["d"])
    rows = jax.device_put(x, jax.NamedSharding(mesh, jax.P("d")))
    def body(name, inner=jnp.sin):
        def impure(x):
            traces[name] += 1
            return inner(x) * traces[name]
        return impure
    under_grad, under_vmap, nested = (jax.jit(body(name)) for name in "abc")
    scanned, looped, remat = body("scan"), body("loop"), jax.checkpoint(body("remat"))
    step, round_ = lambda c, row: (c, scanned(row)), lambda _, c: looped(c)
    specs = dict(in_specs=jax.P("d"), out_specs=jax.P("d"))
    mapped = jax.jit(jax.shard_map(body("map"), mesh=mesh, **specs))
    kinds = [
        jax.jit(body("jit")),
        jax.jit(body("donated"), donate_argnums=0),
        jax.jit(body("aot")).lower(x).compile(),
        jax.jit(body("callback", lambda x: jax.debug.callback(seen.append, x) or x)),
        jax.pmap(body("pmap")),
        jax.grad(lambda x: under_grad(x).sum()),
        jax.vmap(under_vmap),
        lambda x: jax.jit(lambda x: nested(x))(x),
        lambda x: jax.lax.scan(step, 0, x)[1],
        lambda x: jax.lax.fori_loop(0, 2, round_, x),
        remat,
        lambda _: mapped(rows),
        jnp.cumsum,
    ]
    for _ in range(3):
        print([np.asarray(kind(x)).tobytes().hex() for kind in kinds])
        churn(8)
    jax.effects_barrier()
    print(sorted(traces.items()), len(seen))
"""


def program(code):
    return textwrap.dedent(START) + textwrap.dedent(code)


def count(noun, summary):
    return int(re.search(rf"([\d,]+) {noun}", summary)[1].replace(",", ""))


def test_every_kind_of_function_keeps_its_trace_and_its_answer_through_evictions(host):
    expected = host.run(program(EVERY_KIND))
    limits = {"JITKEEP_MAX_ENTRIES": 3, "JITKEEP_MEMORY_LIMIT": "8MiB", "JITKEEP_POLICY": "lru"}
    cold, warm = (host.run_covered(program(EVERY_KIND), **limits) for _ in range(2))
    without_disk = host.run_covered(program(EVERY_KIND), JITKEEP_DISK_LIMIT=0, **limits)
    for output, messages in (cold, warm, without_disk):
        assert output == expected
        assert count("evictions", messages) > 40
        assert "could not" not in messages
    loads_callbacks = jax.__version_info__ >= (0, 8)
    assert count("compile", warm[1]) <= (0 if loads_callbacks else 3)


def test_an_eviction_keeps_the_values_that_a_function_was_traced_with(host):
    code = """
        gain, table = 1.0, np.ones(100, np.float32)
        scale = jax.jit(lambda x: (x * gain * table)[0])
        scale(1.0)
        gain, table[:] = 2.0, 3.0
        churn(30)
        print(scale(1.0))
    """
    variables = {"JITKEEP_MEMORY_LIMIT": "4MiB", "JITKEEP_POLICY": "lru", "JITKEEP_DISK_LIMIT": 0}
    output, messages = host.run_covered(program(code), **variables)
    assert (output, count("compiles", messages)) == ("1.0", 32)


@pytest.mark.parametrize("transform", ["jax.jit", "jax.pmap"])
def test_a_function_that_had_to_be_traced_again_is_refused_if_it_changed(host, transform):
    code = f"""
        gain = 1.0
        def impure(x):
            return x * gain
        functions = [{transform}(impure), {transform}(lambda x: jnp.cos(x) * np.float32([1, 2]))]
        for gain in (1.0, 2.0):
            for function in functions:
                attempt(function, np.ones((2, 2)))
            churn(20)
    """
    refused = host.run_covered(program(code), JITKEEP_MEMORY_LIMIT="200KiB")[0]
    assert re.fullmatch(r"impure at program.py:1[67]", refused)


def test_a_method_is_refused_if_it_changed_but_no_function_for_a_new_static_argument(host):
    code = """
        class Model:
            def apply(self, x):
                return x * self.gain
        model, apply = Model(), jax.jit(Model.apply, static_argnums=0)
        call = jax.jit(lambda function, x: function(x), static_argnums=0)
        for model.gain in (1.0, 2.0, 3.0):
            attempt(apply, model, np.ones(7))
            call(lambda x, gain=model.gain: x * gain, 1.0)
            churn(12)
    """
    refused = host.run_covered(program(code), JITKEEP_MEMORY_LIMIT="100KiB")[0]
    assert set(refused.splitlines()) == {"apply at program.py:16"}


LOOP = """
    for _ in range(4):
        for length in range(1, 31):
            other(np.ones(length, np.float32))
"""


def test_a_limit_that_is_too_low_gets_one_warning_with_a_limit_that_does(host):
    variables = {"JITKEEP_POLICY": "lru", "JITKEEP_MEMORY_LIMIT": "2MiB"}
    (limit,) = re.findall(
        r"Raise JITKEEP_MEMORY_LIMIT to (\w+)", host.run_covered(program(LOOP), **variables)[1]
    )
    messages = host.run_covered(program(LOOP), JITKEEP_MEMORY_LIMIT=limit)[1]
    assert (count("evictions", messages), "warning" in messages) == (0, False)


def test_the_default_limit_keeps_an_executable_above_256_mib(host):
    code = """
        table = np.arange(24 << 20, dtype=np.float32)
        look_up = jax.jit(lambda at: jnp.asarray(table)[at])
        for at in range(4):
            assert int(look_up(at)) == at
            churn(1)
    """
    messages = host.run_covered(program(code), JITKEEP_DISK_LIMIT=0)[1]
    assert (count("compiles", messages), count("evictions", messages)) == (5, 0)


def test_it_evicts_before_the_mappings_run_out(host):
    code = """
        import mmap, jitkeep
        from jitkeep.adapters.jax import collector
        collector._BYTES_BETWEEN_COUNTS_OF_MAPPINGS = 0
        churn(8)
        print(jitkeep.stats().evictions)
        allowed = int(open("/proc/sys/vm/max_map_count").read())
        mappings = [mmap.mmap(-1, 1) for _ in range(allowed * 3 // 4)]
        churn(1)
        print(jitkeep.stats().evictions > 0)
    """
    if int(Path("/proc/sys/vm/max_map_count").read_text()) > 1 << 18:
        pytest.skip("this system allows too many mappings to use them up")
    assert host.run_covered(program(code))[0] == "0\nTrue"


def test_a_function_is_refused_if_an_array_that_it_captured_was_written_and_had_to_be_read_again(
    host,
):
    code = """
        tables = [np.ones(100_000, np.float32) for _ in range(3)]
        def look_up(at, which):
            return jnp.asarray(tables[which])[at]
        function = jax.jit(look_up, static_argnums=1)
        for which in range(3):
            function(0, which)
        tables[0][:] = 5
        churn(12)
        attempt(function, 0, 0)
    """
    refused = host.run_covered(program(code), JITKEEP_MEMORY_LIMIT="1MiB")[0]
    assert refused == "look_up at program.py:16"


def test_trim_frees_the_executables_of_an_idle_program(host):
    code = """
        import signal, time
        churn(5)
        print(flush=True), input(), signal.alarm(120)
        while jax.devices()[0].client.live_executables():
            time.sleep(0.01)
        print(other(np.zeros(1, np.float32)))
    """
    with host.start(program(code), [CACHECTL, "run"]) as process:
        process.stdout.readline()
        host.cachectl("trim", "--pid", process.pid)
        assert process.communicate("\n")[0] == "0.0\n"


def test_threads_get_right_answers_while_others_evict(host):
    code = """
        from concurrent.futures import ThreadPoolExecutor
        total = jax.jit(lambda x: (2 * x).sum())
        def work(n):
            x = np.ones(n % 13 + 1, np.float32)
            return total(x) == jax.grad(total)(x).sum() == 2 * len(x)
        with ThreadPoolExecutor(6) as pool:
            print(all(pool.map(work, range(120))))
    """
    output, messages = host.run_covered(program(code), JITKEEP_MEMORY_LIMIT="3MiB")
    assert (output, "could not" in messages) == ("True", False)


def test_processes_that_miss_together_compile_once(host):
    code = program("print(flush=True), input(), churn(6)")
    variables = {"stderr": subprocess.PIPE, "JITKEEP_LOG": "warn"}
    processes = []
    for _ in range(2):
        processes.append(host.start(code, [CACHECTL, "run"], **variables))
        processes[-1].stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    assert sum(count("compile", process.communicate()[1]) for process in processes) == 6


# Lets the other thread finish before each call, and counts the loads that are left to this one.
PREFETCHING = """
    from concurrent.futures import wait
    from jitkeep.adapters.jax import compilations, prefetch
    own, load = [], compilations.Compilation.load
    compilations.Compilation.load = lambda *args: own.append(1) or load(*args)
    for n in eval(os.environ["LENGTHS"]):
        for prefetcher in prefetch._prefetchers.values():
            wait([job.result for job in prefetcher._window.values()])
        assert np.asarray(jax.jit(lambda x: x.sum() + n)(np.ones(n, np.float32))) == 2 * n
    print(len(own))
"""


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it takes a second core")
def test_a_run_prefetches_what_the_last_one_loaded_and_counts_only_what_it_uses(host):
    def run(lengths):
        output, messages = host.run_covered(program(PREFETCHING), LENGTHS=lengths)
        assert "warning" not in messages
        return int(output), count("compile", messages), count("on disk", messages)

    assert run("range(1, 25)") == (0, 24, 0)
    assert run("range(1, 25)") == (1, 0, 24)
    assert run("[1, 2, 3, 99, 4, 20, 21, 9]") == (2, 1, 7)  # It ends while the thread is at work.
    assert run("range(24, 0, -1)")[1:] == (0, 24)
    assert run("range(24, 0, -1)") == (1, 0, 24)
    hits = {entry["name"]: entry["hits"] for entry in host.entries()}
    assert hits.pop("load order of program.py") == 0
    assert max(hits.values()) <= 4


def test_flags_that_were_unset_after_the_start_still_keep_entries_apart(host):
    code = """
        x = jax.device_put(np.float32([np.nan]))
        os.environ.pop("XLA_FLAGS", None)
        print(np.asarray(jax.jit(jnp.isnan)(x))[0])
    """
    fast_math = "--xla_cpu_enable_fast_math=true --xla_cpu_fast_math_honor_nans=false"
    host.run_covered(program(code), XLA_FLAGS=fast_math)
    output, messages = host.run_covered(program(code))
    assert (output, count("compile", messages)) == ("True", 1)


def test_an_executable_from_the_persistent_cache_of_jax_is_not_stored(host):
    code = program("print(other(np.zeros(4, np.float32)))")
    own = {"JAX_COMPILATION_CACHE_DIR": "own", "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": 0}
    assert host.run_covered(code, JITKEEP_DIR=host.folder / "another", **own)[0] == "0.0"
    assert list((host.folder / "own").iterdir())
    assert [host.run_covered(code, **variables)[0] for variables in (own, {}, {})] == ["0.0"] * 3


def test_a_program_can_serialise_an_executable_that_came_from_disk(host):
    code = """
        from jax.experimental.serialize_executable import deserialize_and_load, serialize
        x = np.zeros(4, np.float32)
        stored = serialize(other.lower(x).compile())
        print(deserialize_and_load(*stored, execution_devices=jax.devices()[:1])(x))
    """
    assert [host.run_covered(program(code))[0] for _ in range(2)] == ["0.0"] * 2


def test_new_back_ends_get_their_own_executables(host):
    code = """
        import jax.extend.backend
        for _ in range(2):
            print(other(jnp.zeros(3)))
            jax.extend.backend.clear_backends()
    """
    assert host.run_covered(program(code))[0] == "0.0\n0.0"


def test_several_jax_processes(host):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    code = f"""
        rank, address = int(os.environ["RANK"]), "127.0.0.1:{port}"
        jax.distributed.initialize(address, 2, rank, coordinator_bind_address=address)
        total = jax.pmap(lambda x: jax.lax.psum(x, "d"), "d")
        for _ in range(2):
            print("total", np.asarray(total(np.full(2, rank + 1.0)))[0])
            churn(12 * rank)
    """
    for _ in ("cold", "warm"):
        processes = [
            host.start(program(code), [CACHECTL, "run"], RANK=rank, JITKEEP_MEMORY_LIMIT="1MiB")
            for rank in range(2)
        ]
        for process in processes:
            assert process.communicate(timeout=300)[0].count("total 6.0") == 2


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"JITKEEP_DIR": "/dev/null/cache"}, "warning"),
        ({"JITKEEP_POLICY": "best"}, 'JITKEEP_POLICY cannot be "best"'),
    ],
)
def test_a_fault_of_the_cache_does_not_fail_the_program(host, variables, message):
    code = program("print(other(0.0))")
    variables |= {"JITKEEP_ADAPTERS": "all", "JITKEEP_LOG": "warn"}
    with host.start(code, stderr=subprocess.PIPE, **variables) as process:
        output, messages = process.communicate()
    assert (output, process.returncode) == ("0.0\n", 0)
    assert message in messages


def test_without_a_private_name_it_clears_caches_and_still_uses_the_disk(host):
    code = """
        import jitkeep
        del jax._src.source_info_util.register_exclusion
        jitkeep.install("jax")
        print(other(0.0))
        churn(60)
        print(len(jax.devices()[0].client.live_executables()) < 55, jitkeep.stats().disk_hits)
    """
    variables = {"JITKEEP_ADAPTERS": "off", "JITKEEP_MEMORY_LIMIT": "1MiB"}
    for disk_hits in (0, 61):
        output, messages = host.run_covered(program(code), **variables)
        assert output == f"0.0\nTrue {disk_hits}"
        assert messages.count("bounded by jax.clear_caches()") == 1


def causes_by_function(host):
    functions = json.loads(host.cachectl("explain", "--json", "--runs", 1))["runs"][0]["functions"]
    return {f["name"]: {c["cause"]: c["latest_reason"] for c in f["causes"]} for f in functions}


def test_explain_names_files_lines_parameters_and_callbacks(host):
    code = """
        import jax, numpy as np
        step = jax.jit(lambda params, batch: params["w"] * batch)
        power = jax.jit(lambda x, exponent: x**exponent, static_argnums=1)
        def log(x):
            pass
        for n in (2, 3):
            step({"w": 1.0}, np.ones(n))
            power(1.0, n)
            jax.jit(lambda x: x * n)(1.0)
            jax.jit(lambda x: jax.debug.callback(lambda x: log(x), x))(1.0)
    """
    host.run_covered(code)
    found = causes_by_function(host)
    assert found["<lambda> at program.py:3"]["shape"].startswith(
        "argument batch changed shape from [2] to [3]"
    )
    assert found["<lambda> at program.py:4"]["static_argument"].startswith(
        "static argument exponent changed from int #"
    )
    assert "capture" in found["<lambda> at program.py:10"]
    assert "has the callback <lambda>" in found["<lambda> at program.py:11"]["callback"]


def test_show_prints_the_module(host):
    host.run_covered(program("churn(1)"))
    (entry,) = json.loads(host.cachectl("list", "--name", "<lambda>", "--json"))["entries"]
    assert "stablehlo.tanh" in host.cachectl("show", entry["digest"])


def test_explain_names_the_hash_seed(host):
    code = """
        import jax
        @jax.jit
        def total(values):
            return sum(values[name] for name in set(values))
        total(dict.fromkeys("abcdefgh", 1.0))
    """
    for seed in (1, 2):
        host.run_covered(code, PYTHONHASHSEED=seed)
    reason = causes_by_function(host)["total at program.py:3"]["hash_seed"]
    assert reason.startswith("hash seed changed from 1 to 2")
