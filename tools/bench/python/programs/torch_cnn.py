"""COUNT training steps of a small CNN on images from 32 to 96 pixels, `eager` or `compiled`.

A compiled step's result is its time.
"""

import random
import sys
import time

import torch
from torch import nn

import steps

random.seed(0)
torch.manual_seed(0)
torch.set_num_threads(1)
model = nn.Sequential(
    *(nn.Conv2d(3, 16, 3, padding=1), nn.ReLU()),
    *(nn.Conv2d(16, 32, 3, stride=2), nn.ReLU()),
    *(nn.Conv2d(32, 32, 3, stride=2), nn.ReLU()),
    *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 1)),
)
optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)
if is_compiled := sys.argv[2] == "compiled":
    model = torch.compile(model, dynamic=False)

for _ in range(int(sys.argv[1])):
    start = time.perf_counter()
    images = torch.randn(4, 3, random.randint(32, 96), random.randint(32, 96))
    loss = nn.functional.mse_loss(model(images)[:, 0], images[:, 0].amax(dim=(1, 2)))
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    steps.note(time.perf_counter() - start if is_compiled else repr(loss.item()))
