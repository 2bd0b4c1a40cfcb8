"""Follows the README and each guide from top to bottom, in an empty home, as a new user would.

| a block of | is |
|---|---|
| sh | run, all in one shell that stops at a failure |
| text | looked for in the output of the block before it. A figure other than 0 may differ |
| yaml | left alone, as it is for another service |
| any other language | saved under the name in its first line |
"""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(str(p.relative_to(ROOT)) for p in ROOT.glob("docs/guides/*.md"))]
END_OF_BLOCK = "-- end of block --"
FIGURE = r"(?<![\w.-])(?!0\b(?!\.))\d[\d.,]*(?: ?(?:[KMG]?i?B|[um]?s|min)\b)?"

# CI runs `./dev test` itself. The portable wheels of `./dev package` take too long for it, so the
# wheel here is the one that `./dev test-docs` has built for this system.
DEV = f"""#!/bin/sh
case $1 in
  test) ;;
  package) mkdir -p dist && cp {shlex.quote(sys.prefix)}/wheels/*.whl dist ;;
  *) PATH={shlex.quote(os.environ["PATH"])} HOME={shlex.quote(str(Path.home()))} \\
       exec {shlex.quote(str(ROOT / "dev"))} "$@" ;;
esac
"""


def blocks_of(page):
    return re.findall(r"^```(\w*)\n(.*?)^```$", (ROOT / page).read_text(), re.M | re.S)


def script_of(blocks):
    for language, code in blocks:
        if language == "sh":
            yield f"{code}echo {END_OF_BLOCK}\n"
        elif language not in ("text", "yaml"):
            name = re.match(r"(?:#|//) (\S+)\n", code)[1]
            yield f"printf %s {shlex.quote(code)} >{name}\n"


def pattern_of(line):
    return FIGURE.join(map(re.escape, re.split(FIGURE, line.strip())))


def run(script, home, environment):
    log = home / "output"
    with log.open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-ec", script],
            cwd=home / "work",
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        assert shell.wait() == 0, log.read_text()
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)  # Whatever a failure has left in the background.
    return log.read_text()


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    return folder


@pytest.fixture
def environment(venv, tmp_path):
    """Of a user who has followed the installation page."""
    (tmp_path / "work").mkdir()
    (tmp_path / "work/dev").write_text(DEV)
    (tmp_path / "work/dev").chmod(0o755)
    variables = {k: v for k, v in os.environ.items() if not re.match("JITKEEP_|XDG_|PYTHON", k)}
    variables |= {
        "HOME": str(tmp_path),
        "VIRTUAL_ENV": str(venv),
        "PATH": f"{venv}/bin:{os.environ['PATH']}",
        "PIP_CONSTRAINT": str(ROOT / "python/requirements-newest.txt"),
        "PIP_QUIET": "1",
    }
    for kept in (".config/pip", ".pip", ".cache/pip"):
        (tmp_path / kept).parent.mkdir(exist_ok=True)
        if (Path.home() / kept).exists():
            (tmp_path / kept).symlink_to(Path.home() / kept)
    run(blocks_of("docs/installation.md")[0][1], tmp_path, variables)
    return variables


@pytest.mark.parametrize("page", PAGES)
def test_it_runs_and_prints_what_it_shows(page, environment, tmp_path):
    blocks = blocks_of(page)
    if page == "README.md":  # It takes a program of the reader's for granted.
        blocks = blocks_of("docs/guides/jax-memory.md")[:2] + blocks
    outputs = iter(run("".join(script_of(blocks)), tmp_path, environment).split(END_OF_BLOCK))
    for language, code in blocks:
        if language == "sh":
            output = next(outputs)
        elif language == "text":
            for line in code.splitlines():
                assert re.search(pattern_of(line), output), f"no line like {line!r} in:\n{output}"
