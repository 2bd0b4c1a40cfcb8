"""COUNT training steps of a quantum LSTM under qjit. Its loss is `jit` or `eager`."""

from __future__ import annotations  # Else qjit would compile for them.

import sys
from typing import Any

import catalyst
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pennylane as qml

import steps

HIDDEN, QUBITS, LAYERS, FEATURES, LENGTH = 16, 4, 3, 5, 6


def ansatz(angles: Any) -> None:
    for at, wires in enumerate([(0, 1), (2, 3), (0, 2), (1, 3), (1, 2), (0, 3)]):
        qml.RY(angles[at // 2], wires=wires[0])
        qml.RY(angles[at // 2], wires=wires[1])
        qml.CNOT(wires=wires)


def measure(weights: Any, angles: Any) -> Any:
    for wire in range(QUBITS):
        qml.Hadamard(wires=wire)
        qml.RY(angles[wire], wires=wire)
    qml.layer(ansatz, LAYERS, weights)
    return tuple(qml.expval(qml.PauliZ(wire)) for wire in range(QUBITS))


device = qml.device("lightning.qubit", wires=QUBITS)
circuit = catalyst.qjit(qml.QNode(measure, device, interface="jax", diff_method="adjoint"))


def loss(params: Any, inputs: Any, targets: Any) -> Any:
    def lstm_step(at: Any, carry: Any) -> Any:
        hidden, cell, predictions = carry
        v = jnp.arctan(jnp.concatenate([inputs[at], hidden]) @ params["input"])
        f, i, u, o = (jnp.array(circuit(params[gate], v)) @ params["output"] for gate in "fiuo")
        cell = jax.nn.sigmoid(f) * cell + jax.nn.sigmoid(i) * jnp.tanh(u)
        hidden = jax.nn.sigmoid(o) * jnp.tanh(cell)
        return hidden, cell, predictions.at[at].set(hidden @ params["final"])

    carry = jnp.zeros(HIDDEN), jnp.zeros(HIDDEN), jnp.zeros(LENGTH)
    return jnp.mean((jax.lax.fori_loop(0, LENGTH, lstm_step, carry)[2] - targets) ** 2)


objective: Any = jax.jit(loss) if sys.argv[2] == "jit" else loss
random = np.random.default_rng(0)
shapes = {"input": (FEATURES + HIDDEN, QUBITS), "output": (QUBITS, HIDDEN), "final": (HIDDEN,)}
shapes |= dict.fromkeys("fiuo", (LAYERS, 3))
params = {name: jnp.array(random.standard_normal(shape)) for name, shape in shapes.items()}
optimizer = optax.adam(1e-3)
state = optimizer.init(params)
for _ in range(int(sys.argv[1])):
    inputs = random.standard_normal((LENGTH, FEATURES))
    value, grads = jax.value_and_grad(objective)(params, jnp.array(inputs), jnp.array(inputs[:, 0]))
    updates, state = optimizer.update(grads, state)
    params = optax.apply_updates(params, updates)
    steps.note(float(value))
