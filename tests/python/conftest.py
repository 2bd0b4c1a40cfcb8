import importlib.util
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("JITKEEP_TEST_BUILD", Path(__file__).parents[2] / "build" / "release"))

for name in [name for name in os.environ if name.startswith("JITKEEP_")]:
    del os.environ[name]
os.environ |= {"JITKEEP_DIR": tempfile.mkdtemp(), "JITKEEP_LOG": "error", "JAX_PLATFORMS": "cpu"}
os.environ.pop("_JITKEEP_OUTERMOST_PYTHON", None)
if importlib.util.find_spec("jitkeep") is None:  # Else it is a wheel that is tested.
    os.environ["PYTHONPATH"] = str(BUILD / "python")
    sys.path.insert(0, os.environ["PYTHONPATH"])

import jitkeep  # noqa: E402

DRIVER_DOUBLE = BUILD / "tests" / "runtime" / "cuda" / "double"
CACHECTL = Path(jitkeep.__file__).parent / "bin" / "cachectl"


def pytest_unconfigure():
    shutil.rmtree(os.environ["JITKEEP_DIR"], ignore_errors=True)


@pytest.fixture(autouse=True)
def _fresh_memory():
    jitkeep.configure(memory_limit="256MiB")
    jitkeep.clear()


@pytest.fixture
def redis(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        assert any("Ready to accept" in line for line in server.stdout)
        yield {"JITKEEP_REMOTE": f"redis://127.0.0.1:{port}", "JITKEEP_REMOTE_SECRET": "s" * 32}
        server.kill()


class Counts:
    """How far each statistic has moved since the test began."""

    def __init__(self):
        self._start = jitkeep.stats()

    def __getattr__(self, name):
        return getattr(jitkeep.stats(), name) - getattr(self._start, name)


@pytest.fixture
def counts():
    return Counts()


class Host:
    """Runs programs that share a cache directory."""

    def __init__(self, folder):
        self.folder = folder
        self.build = BUILD
        self.environment = os.environ | {"JITKEEP_DIR": str(folder / "cache")}

    def start(self, code, prefix=(), stderr=None, **variables):
        script = self.folder / "program.py"
        if not script.exists() or script.read_text() != textwrap.dedent(code):  # It may be in use.
            script.write_text(textwrap.dedent(code))
        return subprocess.Popen(
            [*prefix, sys.executable, script],
            stderr=stderr,
            env=self.environment | {name: str(value) for name, value in variables.items()},
            cwd=self.folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, code, **variables):
        with self.start(code, **variables) as process:
            output = process.communicate()[0]
        assert process.returncode == 0
        return output.strip()

    def run_covered(self, code, **variables):
        """Its output and its messages, under cachectl run."""
        variables.setdefault("JITKEEP_LOG", "warn")
        with self.start(code, [CACHECTL, "run"], subprocess.PIPE, **variables) as process:
            output, messages = process.communicate()
        assert process.returncode == 0, messages
        return output.strip(), messages

    def run_together(self, code, count, **variables):
        """The outputs of processes that all go on at once from an `input()`, after a first line."""
        prefix = [CACHECTL, "run"]
        processes = [self.start(code, prefix, **variables) for _ in range(count)]
        for process in processes:
            process.stdout.readline()
        for process in processes:
            print(file=process.stdin, flush=True)
        outputs = [process.communicate()[0].strip() for process in processes]
        assert [process.returncode for process in processes] == [0] * count
        return outputs

    def diagnose(self, code, seconds=4):
        """What doctor finds in a program without jitkeep, from its first line of output on."""
        with self.start(code) as patient:
            patient.stdout.readline()
            words = ["doctor", "--json", "--pid", str(patient.pid), "--seconds", str(seconds)]
            done = subprocess.run([CACHECTL, *words], env=self.environment, stdout=subprocess.PIPE)
            patient.kill()
        return json.loads(done.stdout)

    def entries(self):
        return json.loads(self.cachectl("list", "--json"))["entries"]

    def cachectl(self, *words):
        command = [CACHECTL, *map(str, words)]
        return subprocess.check_output(command, env=self.environment, text=True)


@pytest.fixture
def host(tmp_path):
    return Host(tmp_path)
