"""The network arithmetic of the NumPy LM peers.

Arrays hold one column per data row, so that NumPy's inner loops are long. Each layer's
input ends in a row of ones, and its weights in a row of biases.
"""

from itertools import accumulate, pairwise

import numpy as np

from activation import SLOPE, bind
from case import Array, Case, Problem


class Point:
    """A weight vector, with the layer inputs and residuals that it gives."""

    def __init__(self, case: Case, problem: Problem) -> None:
        self.case, self.targets = case, problem.y.T.copy()
        self.theta = np.concatenate([np.vstack(layer).ravel() for layer in problem.layers])
        ends = accumulate(((m + 1) * n for m, n in pairwise(case.shape)), initial=0)
        self.spans = [slice(*span) for span in pairwise(ends)]
        self.weights = [self.theta[span].reshape(-1, n) for span, n in zip(self.spans, case.shape[1:])]
        self.inputs = [np.ones((m + 1, case.rows), case.dtype) for m in case.shape[:-1]]
        self.inputs[0][:-1] = problem.x.T
        self.spares = [np.zeros_like(a[:-1]) for a in self.inputs[1:]]
        self.activations = [bind(case.act, a[:-1], spare) for a, spare in zip(self.inputs[1:], self.spares)]
        self.identity = np.eye(case.shape[-1], dtype=case.dtype)[:, :, None].repeat(case.rows, 2)
        self.evaluate()

    def evaluate(self) -> None:
        for w, (a, following), activate in zip(self.weights, pairwise(self.inputs), self.activations):
            np.dot(w.T, a, out=following[:-1])
            activate()
        self.residuals = np.dot(self.weights[-1].T, self.inputs[-1]) - self.targets
        self.loss = np.vdot(self.residuals, self.residuals)

    def outputs(self) -> Array:
        return (self.residuals + self.targets).T

    def deltas(self, rows: slice = slice(None)) -> list[Array]:
        """Per layer, d output / d pre-activation, indexed by unit, output and data row."""
        found = [self.identity[:, :, rows]]
        for w, a, spare in zip(self.weights[:0:-1], self.inputs[:0:-1], self.spares[::-1]):
            if len(found) == 1:
                back = w[:-1, :, None]
            else:
                back = np.dot(w[:-1], found[0].reshape(w.shape[1], -1)).reshape(-1, *found[0].shape[1:])
            found.insert(0, back * SLOPE[self.case.act](a[:-1, None, rows], spare[:, None, rows]))
        return found

    def jacobian(self, out: Array, rows: slice = slice(None)) -> Array:
        """Writes the transposed Jacobian of the given data rows to the start of flat `out`."""
        deltas = self.deltas(rows)
        jt = out[: self.theta.size * deltas[0][0].size].reshape(self.theta.size, -1)
        for span, a, delta in zip(self.spans, self.inputs, deltas):
            np.multiply(a[:, None, None, rows], delta, out=jt[span].reshape(-1, *delta.shape))
        return jt
