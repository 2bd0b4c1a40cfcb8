"""What the key of a stored result covers."""

import functools
import sqlite3
import textwrap
import threading

import pytest

import jitkeep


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


HELPERS = """
import dataclasses, enum, functools, logging, os, threading
FACTOR = 10
TABLE = {"a": [11]}
UNUSED = 12
LOCK, LOG = threading.Lock(), logging.getLogger("helpers")
def helper():
    with LOCK:
        LOG.debug("helping")
    return 13 + FACTOR
@functools.cache
def cached():
    return 14
@dataclasses.dataclass
class Model:
    bias: int = 15
    @property
    def total(self):
        return self.bias + 16
class Level(enum.Enum):
    LOW = 17
def from_set(word="a"):
    return 18 if word in {"a", "b", "c", "d"} else 0
"""

# Each reaches the numbers that follow it, and no others.
WAYS = {
    "helpers.helper()": (10, 13),
    'TABLE["a"][0]': (11,),
    "helpers.cached()": (14,),
    "helpers.Model().total": (15, 16),
    "helpers.Level.LOW.value": (17,),
    "helpers.from_set()": (18,),
    "[helper() for _ in (1,)][0]": (10, 13),
    "imports_late()": (10,),
    "inner()": (10, 13),
}


def test_an_edit_is_a_miss_for_exactly_the_functions_that_reach_it(host):
    program = textwrap.dedent("""
        import jitkeep, helpers
        from helpers import TABLE, helper
        def imports_late():
            from helpers import FACTOR
            return FACTOR
        inner = jitkeep.memoize(lambda: helper())
        def ask(function):
            stored = jitkeep.memoize(lambda: (print("built", end=" "), function())[1], persist=True)
            print(stored() == function())
    """) + "".join(f"ask(lambda: {way})\n" for way in WAYS)

    for run, edited in enumerate((None, 10, 11, 12, 13, 14, 15, 16, 17, 18)):
        (host.folder / "helpers.py").write_text(HELPERS.replace(str(edited or "@@"), "99"))
        output = host.run(program, PYTHONDONTWRITEBYTECODE=1, PYTHONHASHSEED=run)
        assert output.splitlines() == [
            "built True" if edited in (None, *reached) else "True" for reached in WAYS.values()
        ], edited


OFFSETS = [1]


def test_data_counts_as_it_is_at_the_call(monkeypatch):
    factor = 2
    scale = jitkeep.memoize(lambda x: x * factor + OFFSETS[0], persist=True)
    assert scale(10) == 21
    factor = 3
    assert scale(10) == 31
    monkeypatch.setitem(globals(), "OFFSETS", [5])
    assert scale(10) == 35
    OFFSETS[0] = 6
    assert scale(10) == 36


def test_a_module_that_is_passed_around_counts_whole(host):
    program = """
        import jitkeep, settings
        print(jitkeep.memoize(lambda name: getattr(settings, name), persist=True)("rate"))
    """
    for rate in ("1", "2"):
        (host.folder / "settings.py").write_text(f"rate = {rate}")
        assert host.run(program, PYTHONDONTWRITEBYTECODE=1) == rate


def test_the_versions_of_a_package_and_of_what_it_requires_count(host):
    def install(name, version, requires=""):
        (host.folder / f"{name}.py").write_text("def answer():\n    return 1")
        about = host.folder / f"{name}-0.dist-info"
        about.mkdir(exist_ok=True)
        (about / "RECORD").write_text(f"{name}.py,,")
        (about / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n{requires}")

    program = """
        import jitkeep, solver
        jitkeep.memoize(lambda: print("built") or solver.answer(), persist=True)()
    """
    outputs = []
    for versions in ((1, 1, 1), (1, 1, 2), (1, 2, 2), (2, 2, 2)):
        install("solver", versions[0], "Requires-Dist: algebra>=1")
        install("algebra", versions[1])
        install("unrelated", versions[2])
        outputs.append(host.run(program))
    assert outputs == ["built", "", "built", "built"]


def test_files_and_variables_that_it_reads_count(host):
    program = """
        import glob, os, pathlib, tempfile, jitkeep
        @jitkeep.memoize(persist=True)
        def read(path):
            return pathlib.Path(path).read_text()
        @jitkeep.memoize(persist=True)
        def report():
            print("built", end=" ")
            with tempfile.NamedTemporaryFile() as scratch:
                pathlib.Path(scratch.name).read_text()
            with tempfile.TemporaryDirectory(), tempfile.TemporaryFile(dir="data"):
                pass
            return "".join(map(read, sorted(glob.glob("data/*")))) + os.environ["UNIT"]
        read("data/a")
        print(report())
    """
    (host.folder / "data").mkdir()
    for file, text, unit, expected in (
        ("a", "1", "m", "built 1m"),
        ("a", "1", "m", "1m"),
        ("a", "2", "m", "built 2m"),
        ("a", "1", "m", "1m"),
        ("a", "1", "s", "built 1s"),
        ("b", "3", "s", "built 13s"),
        ("b", "4", "s", "built 14s"),
        ("b", "4", "s", "14s"),
    ):
        (host.folder / "data" / file).write_text(text)
        assert host.run(program, UNIT=unit) == expected


def test_what_cannot_be_known_needs_a_version():
    database, lock = sqlite3.connect(":memory:"), threading.Lock()
    for function, cause in (
        (lambda: database.execute("select 1").fetchone()[0], "type Connection"),
        (lambda: eval("1"), "uses eval"),
        (lambda: len(globals()["OFFSETS"]), "uses globals"),
    ):
        with pytest.raises(TypeError, match=f"{cause}.*Give `version`"):
            jitkeep.memoize(function, persist=True)()
        assert jitkeep.memoize(function, persist=True, version="1")() == 1
    assert jitkeep.memoize(lambda: lock.locked(), persist=True)() is False
    database.close()


def test_inputs_count_however_they_are_reached(host):
    host.run("""
        import os, pickle, sqlite3, jitkeep, pandas as pd
        from concurrent.futures import ThreadPoolExecutor
        from pathlib import Path
        def check(function, change):
            stored = jitkeep.memoize(function, persist=True)
            before, builds = stored(), jitkeep.stats().compiles
            assert stored() == before and jitkeep.stats().compiles == builds
            change()
            assert before != stored() == function()

        for name in "ab":
            os.mkdir(name), Path(name, "data").write_text(name)
        os.chdir("a")
        check(lambda: Path("data").resolve().read_text(), lambda: os.chdir("../b"))
        check(lambda: os.path.exists("new"), Path("new").touch)
        check(
            lambda: ThreadPoolExecutor().submit(Path("data").read_text).result(),
            lambda: Path("data").write_text("c"),
        )
        LIMIT = 1
        check(
            lambda: len(pd.DataFrame({"x": range(9)}).query("x > @LIMIT")),
            lambda: globals().update(LIMIT=5),
        )
        check(lambda: os.getenv("APP_" + "x".upper()), lambda: os.environ.update(APP_X="1"))
        check(lambda: os.path.expandvars("$APP_Y"), lambda: os.environ.update(APP_Y="1"))
        class Model:
            rate = 1
        Path("model").write_bytes(pickle.dumps(Model()))
        check(
            lambda: pickle.loads(Path("model").read_bytes()).rate,
            lambda: setattr(Model, "rate", 2),
        )
        database = sqlite3.connect("rows", isolation_level=None)
        check(
            lambda: sqlite3.connect("rows").execute("select name from sqlite_master").fetchall(),
            lambda: database.execute("create table t(x)"),
        )
    """)


def test_a_helpers_own_cache_leaves_no_old_answer_on_disk(host):
    program = """
        import functools, os, pathlib, jitkeep, numpy as np
        rate = functools.cache(lambda: int(pathlib.Path("rate").read_text()))
        scale = jitkeep.jit(lambda x: x * FACTOR)
        price = jitkeep.memoize(lambda: int(scale(np.int64(rate()))), persist=True)
        rate()
        for FACTOR in map(int, os.environ["FACTORS"].split()):
            last = price()
        print(last)
    """
    (host.folder / "rate").write_text("2")
    host.run(program, FACTORS="1 10")
    assert host.run(program, FACTORS="10") == "20"
    (host.folder / "rate").write_text("3")
    assert host.run(program, FACTORS="10") == "30"


def test_another_threads_files_are_no_input(host):
    host.run("""
        import pathlib, threading, jitkeep
        started, finished = threading.Event(), threading.Event()
        def other():
            started.wait(), pathlib.Path("hush-1").read_text(), finished.set()
        pathlib.Path("hush-1").touch()
        threading.Thread(target=other).start()
        jitkeep.memoize(lambda: started.set() or finished.wait(), persist=True, version="1")()
    """)
    files = [path for path in (host.folder / "cache").rglob("*") if path.is_file()]
    assert not any(b"hush-" in path.read_bytes() for path in files)
