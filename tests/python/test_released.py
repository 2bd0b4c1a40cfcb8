"""What an earlier release stored still opens whole. See tests/released/README.md."""

import json
import pickle
import shutil
import subprocess
from pathlib import Path

import pytest

RELEASED = Path(__file__).parents[1] / "released"
FILES = RELEASED / "0.1.0"
BUNDLE = FILES / "entries.jkb"
ENTRIES = json.loads((FILES / "list.json").read_text())["entries"]


def ask(host, *words):
    return json.loads(host.cachectl(*words, "--json"))


def labels(entries):
    """What no move to another cache may change."""
    fields = ("digest", "variant", "name", "signature", "compile_ms")
    return sorted([entry[field] for field in fields] for entry in entries)


@pytest.fixture
def store(host):
    cache = host.folder / "cache"
    shutil.copytree(FILES / "store-v1", cache / "store-v1")
    for folder in (cache, cache / "store-v1"):
        folder.chmod(0o700)


@pytest.fixture(params=["store", "bundle", "redis"])
def tier(request, host):
    """The variables under which a program finds the entries, in one tier."""
    if request.param == "store":
        request.getfixturevalue("store")
        return {}
    if request.param == "bundle":
        return {"JITKEEP_BUNDLES": BUNDLE}
    shutil.copy(FILES / "dump.rdb", host.folder)
    return request.getfixturevalue("redis") | {"JITKEEP_REMOTE_SECRET": "released"}


@pytest.mark.usefixtures("store")
def test_the_store_has_every_entry_its_limit_and_its_runs(host):
    assert ask(host, "list")["entries"] == ENTRIES
    assert ask(host, "verify") == {"checked": 10, "problems": []}
    disk = ask(host, "stats")["disk"]
    assert (disk["entries"], disk["limit"]) == (10, 64 << 20)
    runs = ask(host, "explain", "--runs", 16)["runs"]
    assert [run["program"] for run in runs] == ["python"] * 3 + ["objects", "builder"]
    affine = next(function for function in runs[0]["functions"] if function["name"] == "affine")
    assert affine["misses"][1]["reason"] == "argument 0 changed shape from [3] to [4]"


@pytest.mark.usefixtures("store")
def test_each_entry_is_shown(host):
    shown = [ask(host, "show", entry["digest"]) for entry in ENTRIES]
    assert labels(shown) == labels(ENTRIES)
    code = {entry["name"]: entry for entry in shown}
    for name, ir, assembly in [
        ("affine", "linalg.generic", "mul"),
        ("next.mlir", "arith.addi", "entry:"),
        ("fill.cu", "__global__", ".entry fill"),
    ]:
        assert ir in code[name]["ir"]
        assert assembly in code[name]["assembly"]


@pytest.mark.usefixtures("store")
def test_the_store_is_exported_whole(host):
    exported, other = host.folder / "again.jkb", host.folder / "other"
    assert ask(host, "export", exported)["entries"] == 10
    ask(host, "import", exported, "--dir", other)
    assert labels(ask(host, "list", "--dir", other)["entries"]) == labels(ENTRIES)


def test_the_bundle_is_imported_whole(host):
    assert ask(host, "verify", BUNDLE) == {"checked": 10, "problems": []}
    ask(host, "import", BUNDLE)
    assert labels(ask(host, "list")["entries"]) == labels(ENTRIES)
    assert ask(host, "verify") == {"checked": 10, "problems": []}


def test_the_access_log_is_simulated_whole(host):
    then = json.loads((FILES / "simulate.json").read_text())
    now = ask(host, "simulate", FILES / "access.csv", "--policy", "lru", "--limit", "unlimited")
    assert (now["log"], now["misses"]) == (then["log"], then["misses"])


@pytest.mark.parametrize(
    "name",
    [
        "_control.scan",
        "_errors.Error",
        "_gradients.grad",
        "_jit.Jitted",
        "_memoize.Memoized",
        "_mlir.MlirModule",
        "_operations.tanh",
        "_provenance.Provenance",
        "_report.Stats",
        "_sizes.size_of",
        "jax._jit.Jitted",
    ],
)
def test_what_its_pickles_name_is_still_there(name):
    module, _, member = f"jitkeep.{name}".rpartition(".")
    assert pickle.loads(f"c{module}\n{member}\n.".encode()).__module__ == module


def test_blobs_still_hit(host, tier):
    assert host.run((RELEASED / "programs/blobs.py").read_text(), **tier) == "loaded"


def test_kernels_still_hit_and_run_where_there_is_no_compiler(host, tier):
    """With one, they would be of another build."""
    helpers = host.folder / "helpers"
    helpers.mkdir()
    (helpers / "jitkeep-store").symlink_to(host.build / "libexec/jitkeep/jitkeep-store")
    program = (RELEASED / "programs/kernels.py").read_text()
    assert host.run(program, JITKEEP_HELPER_DIR=helpers, **tier) == "0 compiled, 4 loaded"


def test_entries_whose_keys_were_unsafe_are_never_served(host, tier):
    assert host.run((RELEASED / "programs/memoized.py").read_text(), **tier) == "built"
    environment = host.environment | {name: str(value) for name, value in tier.items()}
    for program in ("objects", "builder"):
        command = host.build / f"tests/jitkeep-released-{program}"
        assert subprocess.check_output(command, env=environment, text=True) == "built\n"
