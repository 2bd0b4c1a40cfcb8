"""cachectl run, and how the adapters come to be installed."""

import importlib.metadata
import json
import re
import signal
import subprocess
import sys

import pytest

from conftest import CACHECTL

ONE_COMPILE = "import jax; jax.jit(lambda x: x + 1)(1)"


def run(host, *words, **variables):
    return subprocess.run(
        [CACHECTL, *words],
        env=host.environment | {"JITKEEP_LOG": "warn"} | variables,
        input="typed",
        capture_output=True,
        text=True,
        check=False,
    )


def test_the_words_the_streams_and_the_status_are_the_commands(host):
    words = ["--json", "--help", "[1,2]", "", "--", "top", "$HOME"]
    done = run(host, "run", "sh", "-c", 'cat; printf "|%s" "$@"; exit 7', "sh", *words)
    assert (done.returncode, done.stdout, done.stderr) == (7, "|".join(["typed", *words]), "")
    assert run(host, "run", "--", "sh", "-c", "kill -TERM $$").returncode == -signal.SIGTERM


def test_it_sets_only_what_is_unset(host):
    show = ["sh", "-c", "echo $JITKEEP_ADAPTERS $PYTHONHASHSEED $JITKEEP_DIR"]
    given = {"JITKEEP_ADAPTERS": "jax", "PYTHONHASHSEED": "random", "JITKEEP_DIR": "/a"}
    assert run(host, "run", *show, **given).stdout == "jax random /a\n"
    assert run(host, "run", "--dir", "/b", *show, PYTHONHASHSEED="").stdout == "all 0 /b\n"


@pytest.mark.parametrize(
    ("words", "variables", "status", "message"),
    [
        ([], {}, 2, "run needs a command"),
        (["no-such-program"], {}, 127, "cannot run no-such-program: No such file"),
        (["/"], {}, 126, "cannot run /"),
        (["true"], {"JITKEEP_MEMORY_LIMIT": "lots"}, 1, 'JITKEEP_MEMORY_LIMIT cannot be "lots"'),
        (
            ["true"],
            {"JITKEEP_ADAPTERS": "off"},
            0,
            "no adapter will run, as JITKEEP_ADAPTERS is off",
        ),
    ],
)
def test_it_names_what_is_wrong(host, words, variables, status, message):
    done = run(host, "run", *words, **variables)
    assert done.returncode == status
    assert message in done.stderr


def test_it_says_when_the_python_lacks_jitkeep(host):
    subprocess.check_call([sys.executable, "-m", "venv", "--without-pip", host.folder / "bare"])
    script = host.folder / "tool"
    script.write_text(f"#!{host.folder}/bare/bin/python\nprint(1)\n")
    script.chmod(0o755)
    done = run(host, "run", script, PYTHONPATH="")
    assert (done.stdout, done.returncode) == ("1\n", 0)
    assert "no adapter will run, as jitkeep is not installed" in done.stderr


def test_nothing_is_imported_before_the_framework(host):
    code = "import sys; print(*sorted({'_jitkeep_startup', 'jitkeep', 'numpy'} & set(sys.modules)))"
    assert host.run(code) == ""
    output, messages = host.run_covered(code)
    assert output == "_jitkeep_startup"
    assert "no adapter ran in program.py itself, as it imported none of JAX, Catalyst," in messages


def test_a_script_may_set_variables_before_its_import_and_spawned_workers_are_covered(host):
    output, messages = host.run_covered("""
        import multiprocessing, os
        def work(_):
            os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=3"
            import jax, jitkeep
            jax.jit(lambda x: x + 1)(1)
            return jax.device_count(), jitkeep.stats().compiles, type(jax.__loader__).__name__
        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                print(*pool.apply(work, [0]))
    """)
    assert output == "3 1 SourceFileLoader"
    assert messages.count("no adapter ran") == 1


@pytest.mark.parametrize(
    ("code", "variable", "compiles"),
    [
        ("import jitkeep; jitkeep.install(); import jax", "", 1),
        ("import jax, jitkeep; jitkeep.install()", "", 1),
        ("import jax, jitkeep; jitkeep.install()", "off", 0),
        ("import jitkeep", " Catalyst, JAX ", 1),
        ("import jitkeep", "catalyst", 0),
    ],
)
def test_the_ways_to_turn_it_on(host, code, variable, compiles):
    code = f"{code}; {ONE_COMPILE}; print(jitkeep.stats().compiles)"
    assert host.run(code, JITKEEP_ADAPTERS=variable) == str(compiles)


def test_an_unknown_adapter_is_named(host):
    output, messages = host.run_covered("print(1)", JITKEEP_ADAPTERS="jaxx")
    assert output == "1"
    assert "JITKEEP_ADAPTERS cannot be 'jaxx'; write all, off, or some of jax," in messages


def test_the_summary_and_the_report_name_the_script_and_the_time_saved(host):
    first = host.run_covered(ONE_COMPILE)[1]
    assert re.search(
        r"program.py: 1 compile in .*; hits: 0 in memory, 0 on disk; 0 us saved", first
    )
    second = host.run_covered(ONE_COMPILE, JITKEEP_MEMORY_LIMIT="64MiB")[1]
    assert re.search(r"0 compiles in .* 1 on disk; .* saved\n.*peak was .*limit of 64 MiB", second)
    assert host.run_covered(ONE_COMPILE, JITKEEP_LOG="error")[1] == ""

    host.cachectl("report", host.folder / "report.html")
    page = (host.folder / "report.html").read_text()
    for words in ("<h2>program.py (pid", "Verdict:</b> All the code fitted", "Time saved: "):
        assert words in page


@pytest.mark.parametrize(
    ("step", "verdict"),
    [
        ("f(np.ones(n))", "cache"),
        ("dot(np.ones(100_000 + n))", "cache"),  # XLA generates no code for this.
        ("f(1.0), kept.append(np.ones(20_000)), time.sleep(0.02)", "leak"),
    ],
)
def test_doctor_tells_the_compile_cache_of_jax_from_a_leak(host, step, verdict):
    code = f"""
        import itertools, time, jax, numpy as np
        f, kept = jax.jit(lambda x: jax.numpy.tanh(x).sum()), []
        dot = jax.jit(lambda x: x @ x)
        for n in itertools.count(1):
            {step}
            if n == 20:
                print(flush=True)
    """
    found = host.diagnose(code)
    assert (found["verdict"], found["framework"]) == (
        verdict,
        "jax" if verdict == "cache" else None,
    )
    assert ("cachectl run" in found["advice"]) == (verdict == "cache")


def test_doctor_lists_each_adapter_with_the_version_that_it_found(host):
    def versions(**variables):
        listed = json.loads(run(host, "doctor", "--json", **variables).stdout)["adapters"]
        assert all(adapter["does"] for adapter in listed)
        return {adapter["name"]: adapter["version"] for adapter in listed}

    found = versions(_JITKEEP_PYTHON=sys.executable)
    assert list(found) == ["jax", "catalyst", "torch", "triton", "cupy", "cuda.core"]
    assert (found["jax"], found["torch"]) == (importlib.metadata.version("jax"), None)
    assert set(versions(_JITKEEP_PYTHON="no-such-python").values()) == {None}
    assert "which lacks jitkeep's wheel" in run(host, "doctor", _JITKEEP_PYTHON="false").stdout


def test_a_helper_that_compiles_nothing_is_silent(host):
    code = "import subprocess, sys, jax; subprocess.run([sys.executable, '-c', 'import jax'])"
    assert host.run_covered(code)[1].count("0 compiles") == 1
