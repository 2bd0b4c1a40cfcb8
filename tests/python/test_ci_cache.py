"""The recipe for CI in docs/guides/test-suite.md, run as it is written there."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from conftest import CACHECTL

DOCUMENT = (Path(__file__).parents[2] / "docs/guides/test-suite.md").read_text()
RECIPE = re.search(r"```bash\n(.*?)```", DOCUMENT, re.S)[1]

SUITE = """
import jax, jitkeep, numpy as np

def test_both(capsys):
    x = np.ones(3, np.float32)
    assert jitkeep.jit(lambda x: x + 1)(x).sum() == 6
    own = jitkeep.stats().compiles
    assert np.asarray(jax.jit(lambda x: x * 3)(x)).sum() == 9
    with capsys.disabled():
        print(f"own {own}, JAX {jitkeep.stats().compiles - own}")
"""

# Shows the job another list of features.
AS_ANOTHER_PROCESSOR = [
    *("unshare", "--map-root-user", "--mount", "sh", "-ec"),
    'sed "/^flags/s/$/ other/" /proc/cpuinfo >cpuinfo; mount --bind cpuinfo /proc/cpuinfo; "$@"',
    "sh",
]


@pytest.fixture
def job(tmp_path):
    """Each has a new home. Only the folder that the CI service saves is kept."""
    homes = (tmp_path / f"home{number}" for number in range(10))

    def run(suite=SUITE, prefix=(), recipe=RECIPE):
        (tmp_path / "test_suite.py").write_text(suite)
        path = os.pathsep.join([str(CACHECTL.parent), str(Path(sys.executable).parent), os.defpath])
        variables = os.environ | {"JITKEEP_DIR": str(next(homes)), "PATH": path}
        command = [*prefix, "bash", "-ec", recipe]
        return subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)

    return run


def test_each_kind_of_runner_compiles_once(job, tmp_path):
    if subprocess.run([*AS_ANOTHER_PROCESSOR, "true"], cwd=tmp_path).returncode != 0:
        pytest.skip("it takes a mount namespace")
    assert "own 1, JAX 1" in job().stdout
    assert "own 0, JAX 1" in job(prefix=AS_ANOTHER_PROCESSOR).stdout
    assert "own 0, JAX 0" in job().stdout
    assert "own 0, JAX 0" in job(prefix=AS_ANOTHER_PROCESSOR).stdout


def test_the_file_stays_under_the_limit_through_damage_and_failing_tests(job, tmp_path):
    suite = """
import jitkeep, os

@jitkeep.memoize(persist=True, version="1")
def noise(key):
    return os.urandom(50_000)

def test_fails():
    for _ in range(30):
        noise(os.urandom(8))
    assert False
"""
    saved = tmp_path / ".jitkeep/entries.jkb"
    saved.parent.mkdir()
    for _ in range(3):
        assert (
            job(suite, recipe=re.sub(r"DISK_LIMIT=\w+", "DISK_LIMIT=2MiB", RECIPE)).returncode == 1
        )
        assert 500_000 < saved.stat().st_size < 2 << 20
        report = subprocess.check_output([CACHECTL, "verify", saved, "--json"])
        assert json.loads(report)["problems"] == []
        saved.write_bytes(saved.read_bytes()[:-100_000])
