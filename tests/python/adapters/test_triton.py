"""Triton under cachectl run, with its real compiler and launcher, on the double of the driver."""

import re

import pytest

from conftest import DRIVER_DOUBLE

pytestmark = pytest.mark.skipif(not DRIVER_DOUBLE.exists(), reason="there is no CUDA toolkit")

PRELUDE = """
        import ctypes, os, triton, triton.language as tl, jitkeep
        cuda = ctypes.CDLL("libcuda.so.1")
        loaded = cuda.double_loaded_modules

        class Buffer:
            dtype = tl.float32
            def data_ptr(self):
                return 0

        @triton.jit
        def fill(x, value: tl.constexpr):
            tl.store(x + tl.arange(0, 32), value)

        def launch(*values):
            for value in values:
                fill[(1,)](Buffer(), value)

        def launch_and_wait(*values):
            for value in values:
                launch(value)
                assert cuda.cuCtxSynchronize() == 0

        def compiled():
            return jitkeep.stats().compiles
"""
SMALL = {"JITKEEP_MEMORY_LIMIT": "200KiB", "JITKEEP_POLICY": "lru"}  # For four kernels.


@pytest.fixture(autouse=True)
def _surroundings(host):
    host.environment |= {
        "HOME": str(host.folder),
        "LD_LIBRARY_PATH": str(DRIVER_DOUBLE),
        "TRITON_LIBCUDA_PATH": str(DRIVER_DOUBLE),
    }


def run(host, code, **variables):
    checked = f"{PRELUDE}{code}\n        assert cuda.double_print_complaints() == 0"
    return host.run_covered(checked, **variables)[0]


def test_kernels_are_stored_with_their_cost_and_not_in_its_folder(host):
    code = "        launch(1); print(compiled())"
    assert [run(host, code), run(host, code)] == ["2", "0"]  # The other is its launcher.
    assert not (host.folder / ".triton").exists()
    costs = {entry["name"]: entry["compile_ms"] for entry in host.entries()}
    assert set(costs) == {"fill", "cuda_utils"}
    assert min(costs.values()) > 1


def test_processes_that_miss_together_compile_once(host):
    code = PRELUDE + "        print(flush=True); input(); launch(1, 2); print(compiled())"
    assert sum(map(int, host.run_together(code, 3))) == 3


def test_a_failed_compile_holds_up_nobody(host):
    code = """
        @triton.jit
        def wrong():
            tl.static_assert(False)
        errors = []
        for _ in range(2):
            try:
                wrong[(1,)]()
            except triton.CompilationError as error:
                errors.append(error)
        print(jitkeep.stats().failed_compiles, jitkeep.stats().disk_faults)
    """
    assert run(host, code, JITKEEP_COMPILE_TIMEOUT="5s") == "2 0"


def test_a_file_of_the_programs_own_is_kept_and_a_killed_process_leaves_none(host):
    code = """
        import os, sys, triton
        manager = triton.runtime.cache.get_cache_manager("ab")
        print(manager.has_file("mine.bin"), os.path.isdir(manager.cache_dir), flush=True)
        manager.put(b"x", "mine.bin")
        os._exit(0)
    """
    (temporary := host.folder / "temporary").mkdir()
    outputs = [host.run_covered(code, TMPDIR=temporary)[0] for _ in range(2)]
    assert outputs == ["False True", "True True"]
    assert len(list(temporary.glob("jitkeep-*"))) == 1


def test_what_the_user_has_set_stays(host):
    code = "        launch(1); print(compiled())"
    own = "triton.runtime.cache:FileCacheManager"
    assert run(host, f"        os.environ['TRITON_CACHE_MANAGER'] = '{own}'\n{code}") == "0"
    assert list(host.folder.glob(".triton/cache/*/fill.cubin"))
    for folder, compiles in (("first", "2"), ("second", "0")):
        assert run(host, code, TRITON_CACHE_DIR=host.folder / folder) == compiles
        assert list(host.folder.glob(f"{folder}/*/fill.cubin"))


def test_modules_are_unloaded_and_come_back_as_the_same_code(host):
    code = """
        first = fill[(1,)](Buffer(), 0).hash
        most = 0
        for value in range(1, 12):
            launch_and_wait(value)
            most = max(most, loaded())
        before = compiled()
        triton.knobs.language.default_fp_fusion = False
        print(most, len(fill.device_caches[0][0]), fill[(1,)](Buffer(), 0).hash == first,
              compiled() - before)
    """
    most, kept, is_same, compiles = run(host, code, **SMALL).split()
    assert 2 <= int(kept) <= int(most) <= 6
    assert (is_same, compiles) == ("True", "0")
    assert re.search(r"evicted.*JITKEEP_MEMORY_LIMIT", host.cachectl("explain"), re.S)


def test_no_module_goes_while_a_launch_a_graph_or_the_program_may_need_it(host):
    code = """
        launch(*range(8))
        print(loaded())  # The double finishes no work until it must.

        stream, graph = ctypes.c_void_p(), ctypes.c_void_p()
        cuda.cuStreamCreate(ctypes.byref(stream), 1)
        triton.runtime.driver.active.get_current_stream = lambda device: stream.value
        cuda.cuStreamBeginCapture_v2(stream, 2)
        launch(*range(8))
        assert cuda.cuStreamEndCapture(stream, ctypes.byref(graph)) == 0
        handle = fill[(1,)](Buffer(), 8).function

        def after_clear():
            cuda.cuCtxSynchronize(), jitkeep.clear(), jitkeep.clear()
            return loaded()

        print(after_clear())
        cuda.cuGraphDestroy(graph), cuda.double_run_callbacks()
        print(after_clear())
    """
    assert run(host, code, **SMALL).split() == ["8", "9", "1"]


def test_nothing_is_evicted_where_a_capture_could_not_load_it_again(host):
    code = """
        cuda.double_set_version(12020)
        launch(*range(4))
        cuda.cuCtxSynchronize(), jitkeep.clear(), jitkeep.clear()
        print(loaded())
    """
    assert run(host, code, **SMALL) == "4"


def test_it_steps_aside_on_a_version_that_it_does_not_know(host):
    code = """
        import triton, jitkeep
        triton.runtime.JITFunction.create_binder = lambda self, backend: None
        jitkeep.install("triton")
        print(triton.knobs.cache.manager_class)
    """
    output, messages = host.run_covered(code, JITKEEP_ADAPTERS="jax")
    assert output == "None"
    assert messages.count("Triton failed: create_binder takes (self, backend);") == 1
