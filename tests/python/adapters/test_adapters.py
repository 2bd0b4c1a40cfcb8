"""Other frameworks' caches in jitkeep's tiers, each with the real package."""

import shutil
from pathlib import Path

import pytest

JAX = """
    import jax, numpy as np, jitkeep.jax
    events = []
    jax.monitoring.register_event_listener(lambda event, **_: events.append(event))
    jitkeep.jax.use_persistent_cache()
    @jax.jit
    def kernel(x):
        return x * 2
    assert kernel(np.float32(2)) == 4
    print("loaded" if "/jax/compilation_cache/cache_hits" in events else "compiled")
"""

TRITON = """
    import os
    os.environ["TRITON_CACHE_MANAGER"] = "jitkeep.triton:CacheManager"
    os.environ["TRITON_CACHE_DIR"] = "unused"
    import triton, triton.language as tl
    from triton.backends.compiler import GPUTarget
    @triton.jit
    def kernel(x):
        tl.store(x + tl.arange(0, 32), 1.0)
    def report(cache_hit, **_):
        print("loaded" if cache_hit else "compiled")
    triton.knobs.compilation.listener = report
    source = triton.compiler.ASTSource(kernel, {"x": "*fp32"})
    compiled = triton.compile(source, GPUTarget("cuda", 90, 32))
    assert compiled.asm["cubin"].startswith(b"\\x7fELF") and "st.global" in compiled.asm["ptx"]
    assert not os.path.exists("unused")
"""

CUDA_CORE = """
    from cuda.core import Program, ProgramOptions
    import jitkeep
    program = Program('extern "C" __global__ void kernel() {}', "c++", ProgramOptions(arch="sm_90"))
    code = program.compile("cubin", cache=jitkeep.cuda_core.ProgramCache())
    assert bytes(code.code).startswith(b"\\x7fELF")
    print("compiled" if jitkeep.stats().disk_writes else "loaded")
"""


@pytest.mark.parametrize(
    ("code", "name"),
    [(JAX, "kernel"), (TRITON, "kernel"), (CUDA_CORE, "cuda.core")],
    ids=["jax", "triton", "cuda.core"],
)
def test_another_process_and_another_host_load_it(host, redis, code, name):
    scratch = host.folder / "scratch"
    scratch.mkdir()
    assert host.run(code, TMPDIR=scratch, **redis) == "compiled"
    assert name in host.cachectl("list")
    assert host.run(code, TMPDIR=scratch) == "loaded"
    assert host.run(code, JITKEEP_DISK_LIMIT=0, **redis) == "loaded"
    assert not list(scratch.glob("jitkeep-*"))


def test_the_program_cache_is_a_mapping():
    from jitkeep.cuda_core import ProgramCache

    with ProgramCache() as cache:
        cache.update({"a": b"1", b"b": bytearray(b"2")})
        cache[b"a"] = b""
        assert (cache["a"], cache.get("b"), cache.get("c"), len(cache)) == (b"", b"2", None, 2)
        del cache["a"]
        with pytest.raises(KeyError):
            del cache["a"]
        with pytest.raises(TypeError, match="int"):
            cache["a"] = 1
        cache.clear()
        assert len(cache) == 0


def test_tritons_single_files_are_stored_and_its_copies_are_bounded():
    from jitkeep.triton import CacheManager

    first = CacheManager("key").put("{}", "f.autotune.json", binary=False)
    for _ in range(300):
        path = CacheManager("key").get_file("f.autotune.json")
    assert Path(path).read_text() == "{}"
    assert not Path(first).exists()
    assert CacheManager("other").get_file("f.autotune.json") is None
    with pytest.raises(ValueError, match="not the name of a file"):
        CacheManager("key").put(b"", "../escape")


def test_triton_outlives_a_cleaner_of_temporary_files():
    from jitkeep.triton import CacheManager

    shutil.rmtree(Path(CacheManager("swept").put(b"code", "f.so")).parents[1])
    assert Path(CacheManager("swept").get_file("f.so")).read_bytes() == b"code"
