"""Real NVRTC, and the double of the driver. Nothing here runs on a GPU.

A launch with an empty grid is checked and does nothing, so the double needs no build of its kernel.
"""

import shutil
from pathlib import Path

import pytest

from conftest import DRIVER_DOUBLE as DOUBLE

DATA = Path(__file__).parent / "data"
pytestmark = pytest.mark.skipif(not DOUBLE.exists(), reason="there is no CUDA toolkit")

PRELUDE = """
        import ctypes, os, ml_dtypes, numpy as np, pytest, jitkeep
        from jitkeep.cuda import Program, empty, to_device

        def takes(kernel, *arguments):
            try:
                kernel.launch(0, 1, *arguments)
            except jitkeep.Error as error:
                assert "the parameter is" in str(error), error
                return False
            return True
"""


def run(host, code, **variables):
    return host.run(PRELUDE + code, LD_LIBRARY_PATH=DOUBLE, **variables)


def test_each_type_takes_what_fits_it_however_the_kernel_is_declared(host):
    code = """
        NUMBERS = "bool int8 uint16 int32 uint32 int64 uint64 float16 bfloat16 float32 float64"
        ARRAYS = "bool int32 int64 float16 bfloat16 float32 float64"
        given = {name: np.dtype(name).type(1) for name in [*NUMBERS.split(), "complex64"]}
        given |= {f"{name}[]": empty(4, name) for name in ARRAYS.split()}
        ADDRESS = "int64 uint64 "
        ANY = ADDRESS + " ".join(f"{name}[]" for name in ARRAYS.split())
        FITS = {
            "bool": "bool int8",
            "short": "uint16",
            "unsigned": "int32 uint32",
            "size_t": ADDRESS,
            "Mode": "int32 uint32",
            "float": "float32",
            "real": "float64",
            "half": "float16",
            "__nv_bfloat16": "bfloat16",
            "float2": "complex64",
            "const float*": ADDRESS + "float32[]",
            "real* __restrict__": ADDRESS + "float64[]",
            "unsigned long long*": ADDRESS + "int64[]",
            "bool*": ADDRESS + "bool[]",
            "half2*": ADDRESS + "float16[]",
            "float4*": ADDRESS + "float32[]",
            "Row*": ADDRESS + "int32[]",
            "float* const*": ADDRESS + "int64[]",
            "void*": ANY,
            "unsigned char*": ANY,
            "Point*": ANY,
        }
        source = '''
            #include <cuda_bf16.h>
            #include <cuda_fp16.h>
            enum Mode { fast };
            struct Point { float x, y; };
            using real = double;
            using Row = int[4];
            template <class T> struct Same { using type = T; };
            template <class T> __global__ void generic(T) {}
            template <class T> __global__ void dependent(typename Same<T>::type) {}
            #define KERNEL(name, T) extern "C" __global__ void name(T p) {}
        '''
        kernels = {}
        for i, type in enumerate(FITS):
            source += f'''
                __global__ void mangled{i}({type} p) {{}}
                extern "C" __global__ void __launch_bounds__(32) plain{i}(/* a, */ {type} p) {{}}
                namespace a {{ namespace b {{ KERNEL(hidden{i}, {type}) }} }}
            '''
            names = f"mangled{i}", f"plain{i}", f"hidden{i}"
            kernels |= dict.fromkeys([*names, f"generic<{type}>", f"dependent<{type}>"], type)
        program = Program(source, name_expressions=[name for name in kernels if "<" in name])
        for name, type in kernels.items():
            taken = {kind for kind, value in given.items() if takes(program.kernel(name), value)}
            assert taken == set(FITS[type].split()), (name, type, taken)
        print(jitkeep.stats().compiles)
    """
    assert run(host, code) == "1"
    assert run(host, code, JITKEEP_CUDA_DIR=host.folder) == "0"


def test_a_declaration_that_misleads_refuses_no_correct_launch(host):
    code = """
        KERNEL = 'extern "C" __global__ void k(float* x) {}'
        OF_DOUBLES = KERNEL.replace("float", "double")
        for program in [
            Program("#define float double\\n" + KERNEL),
            Program(KERNEL.replace("float", "int32_t"), defines={"int32_t": "double"}),
            Program('#include "a.h"\\n' + KERNEL, headers={"a.h": "#define float double"}),
            Program(f"#if 0\\n{KERNEL}\\n#else\\n{OF_DOUBLES}\\n#endif"),
            Program(f'// {KERNEL}\\n/* {KERNEL} */ #include "a.h"', headers={"a.h": OF_DOUBLES}),
            Program(KERNEL.replace("float", "\\n#if 0\\nfloat\\n#else\\ndouble\\n#endif\\n")),
            Program(f"#if 0\\n{KERNEL}\\n#endif\\n#define K {OF_DOUBLES}\\nK"),
            Program("typedef double half; " + KERNEL.replace("float", "half")),
            Program(KERNEL.replace("float* x", "double x[][2] = nullptr")),
        ]:
            assert takes(program.kernel("k"), empty(4, "float64")), program._source
            assert not takes(program.kernel("k"), empty(4, "float32")), program._source
    """
    run(host, code)


def test_entries_of_the_first_release_are_checked_with_no_compiler(host):
    shutil.copy(DATA / "released.cu", host.folder)
    code = """
        program = Program.from_file("released.cu", name_expressions=["scale<float>"])
        x, a, n = empty(4, "float32"), np.float32(2), np.int32(4)
        saxpy, scale = program.kernel("saxpy"), program.kernel("scale<float>")
        assert takes(saxpy, a, x, x, n) and takes(scale, x, a)
        assert not takes(saxpy, n, x, x, n) and not takes(scale, x, n)
        assert not takes(saxpy, a, x, empty(4, "float64"), n)
        jitkeep.clear()
        assert jitkeep.stats().module_bytes > 0, "it has a variable"
        with pytest.raises(jitkeep.Error, match="cannot compile for sm_85"):
            program.compile("sm_85")  # The bundle has PTX for sm_80 under that name.
        print(jitkeep.stats().bundle_hits)
    """
    bundle = DATA / "released_cuda.jkb"
    assert run(host, code, JITKEEP_BUNDLES=bundle, JITKEEP_CUDA_DIR=host.folder) == "2"


def test_a_masked_array_is_refused(host):
    code = """
        masked = np.ma.array([1, 2], mask=[True, False], dtype=np.float32)
        kernel = Program("__global__ void k(float*) {}").kernel("k")
        function = jitkeep.MlirModule("func.func @f(%x: memref<?xf32>) { return }").function()
        for use in to_device, function, lambda x: function(jitkeep.Writable(x)):
            with pytest.raises(TypeError, match="masked"):
                use(masked)
        for value in masked, masked[0]:
            with pytest.raises(TypeError, match="masked"):
                kernel.launch(0, 1, value)
    """
    run(host, code)


def test_no_value_of_a_launch_reaches_the_disk(host):
    code = """
        secret = int.from_bytes(b"hunter22", "little")
        kernel = Program("__global__ void k(long long, double) {}").kernel("k")
        assert takes(kernel, np.int64(secret), b"hunter22")
        assert not takes(kernel, b"hunter22", np.int64(secret))
        function = jitkeep.MlirModule("func.func @f(%x: i64) { return }").function()
        function(secret)
    """
    run(host, code, JITKEEP_RECORD="cache/log.csv", JITKEEP_TIMELINE="cache/timeline.json")
    written = b"".join(
        file.read_bytes() for file in host.folder.glob("cache/**/*") if file.is_file()
    )
    written += host.cachectl("explain", "--json").encode()
    assert b"kernel.cu" in written
    assert b"hunter22" not in written
    assert str(int.from_bytes(b"hunter22", "little")).encode() not in written


# The double runs a stream's work only when something waits for it.
OTHER_LIBRARY = """
        driver = ctypes.CDLL("libcuda.so.1")
        def call(function, *arguments):
            words = [ctypes.c_size_t(a) if isinstance(a, int) else a for a in arguments]
            assert getattr(driver, function)(*words) == 0, function
        def create(function, flags):
            handle = ctypes.c_void_p()
            call(function, ctypes.byref(handle), flags)
            return handle
        def address_in(capsule):
            get = ctypes.pythonapi.PyCapsule_GetPointer
            get.restype = ctypes.POINTER(ctypes.c_size_t)
            return get(ctypes.py_object(capsule), b"dltensor")[0]

        x = to_device(np.int32([1]))
        call("cuCtxSetCurrent", create("cuDevicePrimaryCtxRetain", 0))
        NON_BLOCKING, WITHOUT_TIMING = 1, 2
        its_stream = create("cuStreamCreate", NON_BLOCKING)
"""


def test_a_consumer_may_drop_an_array_while_its_work_is_queued(host):
    code = """
        seen = ctypes.c_int32()
        capsule = x.__dlpack__(stream=its_stream.value)
        call("cuMemcpyDtoHAsync_v2", ctypes.byref(seen), address_in(capsule), 4, its_stream)
        del x, capsule
        y = to_device(np.int32([2]))
        call("cuStreamSynchronize", its_stream)
        print(seen.value)
    """
    assert run(host, OTHER_LIBRARY + code) == "1"


def test_a_producers_queued_work_comes_before_ours(host):
    code = """
        class Bare:
            def __dlpack__(self, stream=None):
                if stream is not None:
                    done = create("cuEventCreate", WITHOUT_TIMING)
                    call("cuEventRecord", done, its_stream)
                    call("cuStreamWaitEvent", stream, done, 0)
                return x.__dlpack__()
        class Current(Bare):
            def __dlpack__(self, *, stream=None, max_version=None):
                return super().__dlpack__(stream)
            def __dlpack_device__(self):
                return x.__dlpack_device__()
        address = address_in(capsule := x.__dlpack__())
        for value, producer in (2, Bare()), (3, Current()):
            source = ctypes.byref(ctypes.c_int32(value))
            call("cuMemcpyHtoDAsync_v2", address, source, 4, its_stream)
            print(to_device(producer).to_host())
    """
    assert run(host, OTHER_LIBRARY + code) == "[2]\n[3]"


def test_a_producers_strided_array_is_refused(host):
    code = """
        class Transposed:
            def __dlpack__(self, **options):
                capsule = matrix.__dlpack__()
                get = ctypes.pythonapi.PyCapsule_GetPointer
                get.restype = ctypes.POINTER(ctypes.POINTER(ctypes.c_int64))
                strides = get(ctypes.py_object(capsule), b"dltensor")[4]
                strides[0], strides[1] = 1, 2
                return capsule
        matrix = empty((2, 2), "float32")
        with pytest.raises(jitkeep.Error, match=r"strided.*`float\\* x`"):
            Program("__global__ void k(float* x) {}").kernel("k").launch(0, 1, Transposed())
    """
    run(host, code)
