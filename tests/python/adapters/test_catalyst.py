"""Catalyst under cachectl run."""

import importlib.util

import pytest

pytestmark = pytest.mark.skipif(
    importlib.util.find_spec("catalyst") is None,
    reason="Catalyst pins an older JAX; ./dev test-jax runs this",
)

CIRCUIT = """
    import ctypes, catalyst, jax, numpy as np, pennylane as qml
    @catalyst.qjit
    @qml.qnode(qml.device("lightning.qubit", wires=1))
    def circuit(angle):
        qml.{gate}(angle, wires=0)
        return qml.expval(qml.PauliZ(0))
    @catalyst.pure_callback
    def doubled(x) -> float:
        return 2 * x
    print(round(float(circuit(np.pi)), 6), catalyst.qjit(lambda x: doubled(x))(1.5))
    before = len(ctypes._pointer_type_cache)
    for _ in range(50):
        circuit(0.5)
    print(len(ctypes._pointer_type_cache) - before)
"""


def test_shared_objects_are_stored_and_calls_leave_no_classes(host):
    def run(gate):
        output = host.run_covered(CIRCUIT.format(gate=gate), JITKEEP_ADAPTERS="catalyst")[0]
        return output, host.cachectl("list", "--name", "circuit").count("circuit")

    assert run("RX") == ("-1.0 3.0\n0", 1)
    assert run("RZ") == ("1.0 3.0\n0", 2)
    output, messages = host.run_covered(CIRCUIT.format(gate="RX"), JITKEEP_ADAPTERS="catalyst")
    assert output == "-1.0 3.0\n0"
    assert "1 on disk" in messages  # The other has the address of its callback.


@pytest.mark.parametrize(
    ("step", "framework"),
    [("square(1.0)", "catalyst"), ("kept.append(np.ones(20_000)), time.sleep(0.02)", None)],
)
def test_doctor_tells_its_leak_from_the_programs_own(host, step, framework):
    found = host.diagnose(f"""
        import time, catalyst, numpy as np
        square, kept = catalyst.qjit(lambda x: x * x), []
        print(square(1.0), flush=True)
        while True:
            {step}
            time.sleep(0.002)
    """)
    assert (found["verdict"], found["framework"]) == ("leak", framework)
    assert ("cachectl run" in found["advice"]) == bool(framework)
