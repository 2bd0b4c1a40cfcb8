"""PyTorch on the CPU under cachectl run."""

import importlib.util
import json
import re

import pytest

pytestmark = pytest.mark.skipif(
    importlib.util.find_spec("torch") is None,
    reason="PyTorch has an environment of its own; ./dev test-torch runs this",
)

TRAINING = """
    import itertools, os, random, time, torch
    from torch import nn
    random.seed(0), torch.manual_seed(0), torch.set_num_threads(1)
    model = nn.Sequential(
        nn.Conv2d(3, 16, 3), nn.ReLU(), nn.Conv2d(16, 32, 3, 2), nn.ReLU(), nn.Conv2d(32, 8, 3, 2)
    )
    def step(*size):
        images = torch.randn(4, 3, *size or (random.randint(32, 96), random.randint(32, 96)))
        loss = model(images).square().mean()
        loss.backward()
        return loss.item()
"""

COMPILED = """
    import os, torch
    from torch._dynamo.utils import counters
    torch.manual_seed(0)
    def scaled(x):
        return (x.sin() * (2 if x.shape[0] < 100 else 3)).sum()
    compiled = torch.compile(scaled, dynamic=True)
    print(flush=True), os.environ.get("WAIT") and input()
    results = []
    for length in (50, 200):  # Two graphs, whose guards differ.
        x = torch.randn(length, requires_grad=True)
        compiled(x).backward()
        results += [x.grad.sum().item()]
    print(counters["inductor"]["fxgraph_cache_miss"], *results)
"""


def code_mib(host, before="", **variables):
    """How much address space oneDNN's kernels take after many shapes, and the losses."""
    code = f"""{TRAINING}
    {before}
    losses = [step() for _ in range(40)]
    code = [line.split() for line in open("/proc/self/maps")]
    ranges = [line[0].split("-") for line in code if len(line) == 5 and "x" in line[1]]
    print(sum(int(end, 16) - int(start, 16) for start, end in ranges) >> 20, losses)
    """
    size, losses = host.run_covered(code, **variables)[0].split(maxsplit=1)
    return int(size), losses


def test_a_limit_bounds_the_primitives_unless_the_user_has_sized_them(host):
    stock, losses = code_mib(host, JITKEEP_ADAPTERS="off")
    assert code_mib(host) == (stock, losses)
    bounded, same_losses = code_mib(host, JITKEEP_MEMORY_LIMIT="32MiB")
    assert (bounded < stock / 5, same_losses) == (True, losses)
    own = "os.environ.setdefault('ONEDNN_PRIMITIVE_CACHE_CAPACITY', '1024')"
    assert code_mib(host, own, JITKEEP_MEMORY_LIMIT="32MiB")[0] == stock


def test_a_child_sizes_them_by_its_own_limit_and_inductor_is_not_imported(host):
    code = """
        import ctypes, os, subprocess, sys, torch
        getenv = ctypes.CDLL(None).getenv
        getenv.restype = ctypes.c_char_p
        print(int(getenv(b"DNNL_PRIMITIVE_CACHE_CAPACITY")), int(getenv(b"LRU_CACHE_CAPACITY")),
              "torch._inductor.codecache" in sys.modules, flush=True)
        if len(sys.argv) == 1:
            os.environ["JITKEEP_MEMORY_LIMIT"] = "64MiB"
            subprocess.check_call([sys.executable, __file__, "child"])
    """
    output = host.run_covered(code, JITKEEP_MEMORY_LIMIT="32MiB", LRU_CACHE_CAPACITY=7)[0]
    assert output.splitlines() == ["48 7 False", "96 7 False"]


class Containers:
    """Each has an empty temporary folder, and a compiler that notes what it builds."""

    def __init__(self, host):
        self._host, self._count = host, 0
        self._log = host.folder / "compiled"
        compiler = host.folder / "g++"
        compiler.write_text(f'#!/bin/sh\necho "$@" >> {self._log}\nexec g++ "$@"\n')
        compiler.chmod(0o755)
        host.environment["CXX"] = str(compiler)

    def new(self):
        self._count += 1
        (folder := self._host.folder / f"tmp{self._count}").mkdir()
        return {"TMPDIR": folder}

    def take_built(self):
        built = re.findall(r"-o \S*/(\S+\.(?:so|gch|i))", self._log.read_text())
        self._log.write_text("")
        return built


def test_a_new_container_compiles_nothing_with_a_directory_a_bundle_or_redis(host, redis):
    containers = Containers(host)
    outputs = host.run_together(COMPILED, 2, WAIT=1, **containers.new(), **redis)
    misses, results = zip(*(output.split(maxsplit=1) for output in outputs), strict=True)
    assert (sum(map(int, misses)), results[0]) == (4, results[1])
    libraries = [name for name in containers.take_built() if name.endswith(".so")]
    assert len(set(libraries)) == len(libraries) >= 4
    costs = {entry["name"]: entry["compile_ms"] for entry in host.entries()}
    assert min(costs[name] for name in ("inductor kernel", "inductor graph", "autograd graph")) > 1

    bundle = host.folder / "all.jkb"
    host.cachectl("export", bundle)
    no_disk = {"JITKEEP_DISK_LIMIT": 0, "JITKEEP_ON_COMPILE": "error"}
    for tier in ({}, no_disk | {"JITKEEP_BUNDLES": bundle}, no_disk | redis):
        assert host.run_covered(COMPILED, **containers.new(), **tier)[0] == f"0 {results[0]}"
        assert containers.take_built() == []

    # Inductor's own folder now has the libraries, but nothing proves which processor they are for.
    used = containers.new()
    host.run_covered(COMPILED, **used)
    assert host.run(COMPILED, **used) == f"4 {results[0]}"
    assert not [name for name in containers.take_built() if name.endswith(".so")]


SMALL = """
    import os, torch
    from torch._dynamo.utils import counters
    torch._inductor.config.cpp.vec_isa_ok = False
    torch._inductor.config.cpp_cache_precompile_headers = False
    torch.set_num_threads(int(os.environ.get("THREADS", 1)))
    print(torch.compile(lambda x: x + 1)(torch.ones(3)).sum().item(),
          counters["inductor"]["fxgraph_cache_miss"])
"""


def test_what_is_stored_serves_only_where_inductor_would_build_the_same(host):
    containers = Containers(host)

    def run(**variables):
        return host.run_covered(SMALL, **variables)[0], len(containers.take_built())

    first = containers.new()
    assert run(**first) == ("6.0 1", 1)
    assert run(**first, THREADS=2)[0] == "6.0 1"
    assert run(**first, JITKEEP_DIR=host.folder / "other") == ("6.0 1", 1)
    assert run(**first, TORCHINDUCTOR_FORCE_DISABLE_CACHES=1) == ("6.0 0", 1)

    own = {"TORCHINDUCTOR_CACHE_DIR": host.folder / "own", "JITKEEP_DISK_LIMIT": 0}
    assert [run(**own), run(**own)] == [("6.0 1", 1), ("6.0 0", 0)]


def test_results_of_autotuning_reach_a_new_container(host):
    code = """
        import json, types, torch._inductor.codecache as codecache
        from torch._inductor.runtime.autotune_cache import AutotuneCache
        cache = AutotuneCache.create({}, f"{codecache.cache_dir()}/ab/abc.py", "hash")
        print(json.dumps(cache._read()))
        best = types.SimpleNamespace(kwargs={"XBLOCK": 8}, num_warps=4, num_stages=1)
        cache.save(best, 7_000_000)
    """
    containers = Containers(host)
    assert host.run_covered(code, **containers.new())[0] == "null"
    assert json.loads(host.run_covered(code, **containers.new())[0])["XBLOCK"] == 8
    assert [entry["compile_ms"] for entry in host.entries()] == [7]


def test_it_steps_aside_with_one_warning_on_a_version_that_it_does_not_know(host):
    code = """
        import torch._inductor.compile_fx, jitkeep
        from torch._inductor import codecache, remote_cache
        codecache._worker_compile_cpp = changed = lambda builders: None
        del remote_cache.LocalCacheBackend
        precompile = codecache._precompile_header
        jitkeep.install("torch")
        print(codecache._worker_compile_cpp is changed, codecache._precompile_header is precompile)
    """
    output, messages = host.run_covered(code, JITKEEP_ADAPTERS="jax")
    assert output == "True True"
    assert messages.count("lacks something that jitkeep needs") == 1


@pytest.mark.parametrize(
    ("body", "verdict", "framework"),
    [
        ("step()", "cache", "onednn"),
        ("step(64, 64), kept.append(torch.ones(100_000))", "leak", None),
        ("step(), kept.append(torch.ones(500_000))", "leak", None),
        ("step(64, 64), n > 20 and optimizer.step()", "step", None),
    ],
    ids=["new shapes", "a leak", "a leak beside new shapes", "Adam"],
)
def test_doctor_tells_onednn_from_a_leak_and_from_a_step(host, body, verdict, framework):
    found = host.diagnose(
        f"""{TRAINING}
    weights, kept = nn.Parameter(torch.ones(10_000_000)), []
    weights.grad = torch.ones_like(weights)
    optimizer = torch.optim.Adam([weights], fused=True)
    for n in itertools.count():
        {body}
        if n == 3:
            print(flush=True), time.sleep(0.5)
    """,
        seconds=6,
    )
    assert (found["verdict"], found["framework"]) == (verdict, framework), found
    assert ("cachectl run" in found["advice"]) == bool(framework)
