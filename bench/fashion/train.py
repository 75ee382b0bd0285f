"""PyTorch's side of main.go, which passes the settings as arguments and the first weights on standard input."""

import gzip
import math
import sys
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F


def load(folder: Path, name: str, dtype: torch.dtype) -> tuple[torch.Tensor, torch.Tensor]:
    """Give the pixels from 0 to 1, and the classes."""
    images = gzip.decompress((folder / f"{name}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((folder / f"{name}-labels-idx1-ubyte.gz").read_bytes())
    x = np.frombuffer(images, np.uint8, offset=16).reshape(-1, 784) / 255
    classes = np.frombuffer(labels, np.uint8, offset=8).astype(np.int64)
    return torch.from_numpy(x).to(dtype), torch.from_numpy(classes)


def main(folder: Path, epochs: int, batch: int, rate: float, seed: int, bits: int, threads: int) -> None:
    torch.manual_seed(seed)
    torch.set_flush_denormal(True)
    torch.set_num_threads(threads)
    dtype = {32: torch.float32, 64: torch.float64}[bits]
    (x, y), (test_x, test_y) = load(folder, "train", dtype), load(folder, "t10k", dtype)
    shapes = [shape for n, units in pairwise([784, 256, 128, 10]) for shape in ((n, units), (units,))]
    weights = torch.tensor(np.frombuffer(sys.stdin.buffer.read(), "<f8"), dtype=dtype)
    parts = weights.split([math.prod(s) for s in shapes])
    parameters = [part.reshape(shape).clone().requires_grad_() for part, shape in zip(parts, shapes, strict=True)]
    w1, b1, w2, b2, w3, b3 = parameters
    optimiser = torch.optim.Adam(parameters, lr=rate, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs * math.ceil(len(x) / batch))

    def forward(a: torch.Tensor) -> torch.Tensor:
        return torch.addmm(b3, torch.addmm(b2, torch.addmm(b1, a, w1).relu_(), w2).relu_(), w3)

    start = time.perf_counter()
    for _ in range(epochs):
        for rows in torch.randperm(len(x)).split(batch):
            optimiser.zero_grad()
            F.cross_entropy(forward(x.index_select(0, rows)), y.index_select(0, rows)).backward()
            optimiser.step()
            schedule.step()
    elapsed = time.perf_counter() - start
    accuracy = (forward(test_x).argmax(1) == test_y).double().mean().item()
    print(f"PyTorch {torch.__version__}: {elapsed:.2f} s, {accuracy:.2%} of the test images")


if __name__ == "__main__":
    folder, epochs, batch, rate, seed, bits, threads = sys.argv[1:]
    main(Path(folder), int(epochs), int(batch), float(rate), int(seed), int(bits), int(threads))
