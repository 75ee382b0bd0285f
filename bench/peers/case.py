"""A workload and its data, as ../speed hands them over."""

from dataclasses import dataclass
from itertools import pairwise
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Layers = list[tuple[Array, Array]]  # (inputs x outputs weights, biases)

MOMENTUM = 0.9
LEAK = 0.01
SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805


@dataclass(frozen=True)
class Problem:
    x: Array
    y: Array  # one-hot for cross-entropy
    layers: Layers  # the starting weights, the same for every contender


@dataclass(frozen=True)
class Case:
    task: str
    shape: list[int]
    act: str
    loss: str
    rows: int
    batch: int
    opt: str
    rate: float
    precision: int

    @property
    def dtype(self) -> str:
        return f"float{self.precision}"

    @property
    def batch_rows(self) -> int:
        return min(self.batch or self.rows, self.rows)

    @property
    def parameters(self) -> int:
        return sum((m + 1) * n for m, n in pairwise(self.shape))

    @property
    def residuals(self) -> int:
        return self.rows * self.shape[-1]

    def repeats(self, most: int) -> int:
        """How many passes to put in one call so that the call's own cost vanishes."""
        return max(1, min(most, 20_000_000 // (self.rows * self.parameters)))

    def load(self, path: str) -> Problem:
        """Reads x, y, and each layer's weights and biases from a file of float64."""
        with open(path, "rb") as file:

            def read(*shape: int) -> Array:
                return np.fromfile(file, "<f8", prod(shape)).reshape(shape).astype(self.dtype, copy=False)

            x, y = read(self.rows, self.shape[0]), read(self.rows, self.shape[-1])
            return Problem(x, y, [(read(m, n), read(n)) for m, n in pairwise(self.shape)])
