"""What the workers of multiprocessing leave behind. Forked ones end without atexit."""

import json
import subprocess
import sys

import pytest

WORKERS = """
import multiprocessing, sys
import jitkeep

def work(number):
    jitkeep.memoize(abs)(number)

if __name__ == "__main__":
    for number in range(3):
        worker = multiprocessing.get_context(sys.argv[1]).Process(target=work, args=(number,))
        worker.start()
        worker.join()
    work(3)
"""


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_no_worker_loses_an_event_or_an_access(host, method):
    (host.folder / "workers.py").write_text(WORKERS)
    outputs = {"JITKEEP_TIMELINE": "timeline.json", "JITKEEP_RECORD": "access.csv"}
    # A Python that starts another counts as one run with it, so a shell stands between them.
    command = ["sh", "-c", '"$@"; exit', "sh", sys.executable, "workers.py", method]
    for run in (1, 2):
        subprocess.run(command, cwd=host.folder, env=host.environment | outputs, check=True)
        events = json.loads((host.folder / "timeline.json").read_text())["traceEvents"]
        assert len({event["pid"] for event in events if event["ph"] == "X"}) == 4
        assert len((host.folder / "access.csv").read_text().splitlines()) == 1 + 4 * run


def test_explain_knows_the_last_compile_of_a_process_that_ends_at_once(host):
    host.run("""
        import os, time, jitkeep
        @jitkeep.memoize(persist=True, version="1")
        def slow(number):
            time.sleep(0.01)
        slow(1), slow(2)
        os._exit(0)
    """)
    (run,) = json.loads(host.cachectl("explain", "--json"))["runs"]
    assert [function["compiles"] for function in run["functions"]] == [2]
