"""A new framework takes one module and one row, as CONTRIBUTING.md shows."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

import _jitkeep_startup
import jitkeep

FRAMEWORK = """
__version__ = "1.0"

def build(name, source):
    print("compiled", name)
    return compile(source, name, "eval")

def run(name, source, x):
    return eval(build(name, source), {"x": x})
"""

ADAPTER = """
import marshal
import sys

import toy

from .._entries import Key, Recipe
from .._keys.stable import digest_of
from ._common import Adapter, wrap

_adapter = Adapter("toy")


def install():
    wrap(toy, "build", _build)


def _sized(code):
    return code, len(marshal.dumps(code))


def _build(original, name, source):
    variant = {"compiler": f"toy {toy.__version__} on {sys.implementation.cache_tag}"}
    recipe = Recipe(
        Key("toy code 1", digest_of(name, source), variant, function=name),
        build=lambda: _sized(original(name, source)),
        serialize=marshal.dumps,
        deserialize=lambda stored: _sized(marshal.loads(stored)),
    )
    return _adapter.obtain(recipe)[0]
"""

TWO_CALLS = "import toy; print(toy.run('twice', '2 * x', 3), toy.run('twice', '2 * x', 4))"


@pytest.fixture(autouse=True)
def _jitkeep_with_the_adapter(host):
    site = host.folder / "site"
    jitkeep_copy, startup_copy = site / "jitkeep", site / "_jitkeep_startup"
    jitkeep_copy.mkdir(parents=True)
    for part in Path(jitkeep.__file__).parent.iterdir():
        if part.name == "adapters":
            shutil.copytree(part, jitkeep_copy / part.name)
        else:
            (jitkeep_copy / part.name).symlink_to(part)
    shutil.copytree(Path(_jitkeep_startup.__file__).parent, startup_copy)
    host.environment["PYTHONPATH"] = f"{site}:{os.environ.get('PYTHONPATH', '')}"

    (site / "toy.py").write_text(FRAMEWORK)
    (jitkeep_copy / "adapters/toy.py").write_text(ADAPTER)
    rows = startup_copy / "frameworks.json"
    rows.write_text(
        json.dumps(
            json.loads(rows.read_text()) | {"toy": {"title": "Toy", "does": "stores its code"}}
        )
    )


def test_a_second_process_loads_what_the_first_compiled(host):
    assert host.run(TWO_CALLS) == "compiled twice\ncompiled twice\n6 8"
    assert host.run_covered(TWO_CALLS, PYTHONHASHSEED=1)[0] == "compiled twice\n6 8"
    assert "twice" in host.cachectl("explain")
    output, messages = host.run_covered(TWO_CALLS, PYTHONHASHSEED=2)
    assert output == "6 8"
    assert "1 in memory, 1 on disk" in messages


def test_its_code_is_evicted_and_freed_under_a_limit(host):
    program = """
        import weakref, toy
        built = [weakref.ref(toy.build("pad", repr(f"{n:100000}"))) for n in range(40)]
        print(sum(code() is not None for code in built))
    """
    output, messages = host.run_covered(program, JITKEEP_MEMORY_LIMIT="1MiB")
    assert 0 < int(output.split()[-1]) <= 10
    assert int(re.search(r"(\d+) evictions", messages)[1]) >= 30
