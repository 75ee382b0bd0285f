"""The dual LM step without a Jacobian.

A layer's block of J is a row-wise Kronecker product of its inputs A and deltas D, so
J J' is the sum over layers of (A'A) * (D'D), elementwise. The step equals lm_numpy's.
"""

import numpy as np

from case import Array, Case, Problem
from jacobian import Point
from lm_numpy import iterate, solve
from trial import NotComparable, Trial


def trials(case: Case, problem: Problem, threads: int) -> list[Trial]:
    if case.parameters <= case.residuals:
        raise NotComparable("dual form only: needs more parameters than residuals")
    total, term = np.empty((2, case.residuals, case.residuals), case.dtype)
    by_output = (case.shape[-1], case.rows) * 2
    first_gram = problem.x @ problem.x.T + 1  # the first layer's inputs never change

    def direction(point: Point, mu: float) -> Array:
        deltas = point.deltas()
        for layer, (a, delta) in enumerate(zip(point.inputs, deltas)):
            d = delta.reshape(len(delta), -1)
            # The copies select gemm, which at these sizes beats NumPy's syrk and mirroring.
            product = np.dot(d.T, d.copy(), out=term if layer else total).reshape(by_output)
            product *= (np.dot(a.T, a.copy()) if layer else first_gram)[:, None, :]
            if layer:
                np.add(total, term, out=total)
        alpha = solve(total.T, mu, point.residuals.ravel()).reshape(-1, case.rows)
        return np.concatenate([(a @ (d * alpha).sum(1).T).ravel() for a, d in zip(point.inputs, deltas)])

    return [iterate(case, problem, direction, "dual, Jacobian never formed")]
