import numpy as np

import jitkeep


@jitkeep.jit
def softmax(x: jitkeep.Tensor) -> jitkeep.Tensor:
    e = jitkeep.exp(x - x.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


for columns in (2, 4, 2):
    shares = softmax(np.ones((3, columns), np.float32))
    print(f"{shares.shape} starts with {shares[0, 0]}")

stats = jitkeep.stats()
print(f"compiles: {stats.compiles}, memory hits: {stats.memory_hits}, disk hits: {stats.disk_hits}")
