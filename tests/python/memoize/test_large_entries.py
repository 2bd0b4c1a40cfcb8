import json
import re
from pathlib import Path

import pytest

SIZE = 120_000_000

PROGRAM = """
    import re
    from pathlib import Path
    import jitkeep, numpy as np

    def peak():
        return 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1])

    repeated = jitkeep.memoize(lambda size: {make}, persist=True)
    repeated(1)
    before = peak()
    value = repeated({size})
    assert np.count_nonzero(np.frombuffer(value, np.uint8)) == {size}
    print(jitkeep.stats().compiles, peak() - before)
"""


def peak_of_store(folder):
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if (process / "cwd").readlink().parent == folder:
                return 1024 * int(re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())[1])
        except OSError:
            continue
    pytest.fail("no store is running")


@pytest.mark.parametrize("make", ['b"x" * size', "np.ones(size, np.uint8)"], ids=["bytes", "array"])
def test_a_large_value_takes_twice_its_size_in_the_program_and_none_in_the_store(host, make):
    for expected_compiles in (2, 0):
        compiles, growth = map(int, host.run(PROGRAM.format(make=make, size=SIZE)).split())
        assert compiles == expected_compiles
        assert growth < 2.1 * SIZE
        assert peak_of_store(host.folder / "cache") < 40 << 20
    assert json.loads(host.cachectl("stats", "--json"))["disk"]["bytes"] > SIZE
