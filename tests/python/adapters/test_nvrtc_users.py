"""CuPy and cuda.core under cachectl run, with real NVRTC. Each compiles for a named target."""

import pytest

# CuPy asks for the device only to memoise by it, and loads no module of LTO IR.
CUPY = """
    import hashlib, os, sys, jitkeep
    from cupy.cuda import compiler
    compiler._get_arch_for_options_for_nvrtc = lambda arch: (f"-arch=sm_{arch}", "cubin")
    def build(source):
        return compiler._compile_module_with_cache(source, ("-Iinclude",), arch="90", to_ltoir=True)
"""
CUDA_CORE = """
    import hashlib, os, sys, jitkeep
    from cuda.core import Program, ProgramOptions
    def build(source):
        options = ProgramOptions(arch="sm_90", include_path="include")
        return Program(source, "c++", options).compile("cubin").code
"""
BUILD = """
    print(flush=True), os.environ.get("WAIT") and input()
    code = build(os.environ["SOURCE"])
    print(hashlib.sha256(code).hexdigest(), jitkeep.stats().compiles)
"""
SOURCE = '#include "outer.h"\nextern "C" __global__ void fill(int* x) { *x = VALUE; }'

both = pytest.mark.parametrize("prelude", [CUPY, CUDA_CORE], ids=["cupy", "cuda.core"])


@pytest.fixture(autouse=True)
def _headers(host):
    host.environment |= {"HOME": str(host.folder), "SOURCE": SOURCE}
    (host.folder / "include" / "detail").mkdir(parents=True)
    (host.folder / "include" / "outer.h").write_text('#include "detail/inner.h"')
    define(host, 1)


def define(host, value):
    (host.folder / "include" / "detail" / "inner.h").write_text(f"#define VALUE {value}")


def build(host, prelude, **variables):
    return host.run_covered(prelude + BUILD, **variables)[0].split()


@both
def test_a_kernel_is_compiled_once_for_each_state_of_its_headers(host, prelude):
    outputs = [output.split() for output in host.run_together(prelude + BUILD, 3, WAIT=1)]
    (code,) = {code for code, _ in outputs}
    assert sorted(compiles for _, compiles in outputs) == ["0", "0", "1"]
    (entry,) = host.entries()
    assert (entry["name"], entry["compile_ms"] > 0.1) == ("fill", True)
    assert not list(host.folder.glob(".cupy/kernel_cache/*"))

    define(host, 2)
    edited, compiles = build(host, prelude)
    assert (edited != code, compiles) == (True, "1")
    define(host, 1)
    assert build(host, prelude) == [code, "0"]


@both
def test_a_header_that_a_macro_names_keeps_a_kernel_out_of_the_store(host, prelude):
    source = SOURCE.replace('#include "outer.h"', '#define NAME "outer.h"\n#include NAME')
    assert build(host, prelude, SOURCE=source)[1] == "0"
    assert "fill" not in host.cachectl("list")


@pytest.mark.parametrize("directive", ['#include /* a */ "outer.h"', '#include \\\n"outer.h"'])
def test_an_edit_counts_however_the_header_is_included(host, directive):
    source = SOURCE.replace('#include "outer.h"', directive)
    before = build(host, CUDA_CORE, SOURCE=source)
    define(host, 2)
    assert build(host, CUDA_CORE, SOURCE=source)[0] != before[0]


def test_options_of_cuda_cores_may_be_a_dict_or_change_before_the_compile(host):
    code = """
        import hashlib
        from cuda.core import Program, ProgramOptions, utils
        source = 'extern "C" __global__ void fill(int* x) { *x = V; }'
        options = ProgramOptions(arch="sm_90", define_macro=[("V", "1")])
        changed = Program(source, "c++", options)
        options.define_macro[0] = ("V", "2")
        plain = Program(source, "c++", {"arch": "sm_90", "define_macro": [("V", "1")]})
        print(*(hashlib.sha256(one.compile("cubin").code).hexdigest() for one in (changed, plain)))
        print(isinstance(utils.FileStreamProgramCache(), utils.FileStreamProgramCache))
    """
    assert host.run_covered(code)[0] == host.run(code)


def test_a_folder_that_the_user_gave_cupy_is_still_written(host):
    build(host, CUPY, CUPY_CACHE_DIR=host.folder / "own")
    assert len(list(host.folder.glob("own/*.ltoir"))) == len(host.entries()) == 1


def test_a_stored_program_of_cuda_cores_is_like_a_compiled_one(host):
    code = """
        import io, jitkeep
        from cuda.bindings import nvrtc
        from cuda.core import Program, ProgramOptions
        from cuda.core.utils import FileStreamProgramCache
        source = "template <int> __global__ void k() { int unused; }"
        def program():
            return Program(source, "c++", ProgramOptions(arch="sm_90", name="mine"))
        plain, logs = program(), io.StringIO()
        built = plain.compile("cubin")
        print(built.name, built.code_type, len(built.code), nvrtc.nvrtcGetCUBINSize(plain.handle))
        print(program().compile("cubin", ["k<1>"], logs).symbol_mapping, logs.getvalue())
        with FileStreamProgramCache() as default, FileStreamProgramCache("own") as own:
            print(*(len(program().compile("ltoir", cache=one).code) for one in (default, own)))
    """
    host.environment["XDG_CACHE_HOME"] = str(host.folder / "default")
    first, second = (host.run_covered(code) for _ in range(2))
    assert "0 compiles" in second[1]
    assert "2 on disk" in second[1]
    assert list(host.folder.glob("own/entries/*"))
    assert not (host.folder / "default").exists()
    assert first[0] == second[0] == host.run(code)
