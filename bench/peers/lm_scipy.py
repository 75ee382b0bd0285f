"""SciPy's least_squares(method="lm"), which is MINPACK, with an analytic Jacobian."""

import numpy as np
import scipy
from scipy.optimize import least_squares

from case import Array, Case, Problem
from jacobian import Point
from trial import NotComparable, Trial


def trials(case: Case, problem: Problem, threads: int) -> list[Trial]:
    size = max(case.residuals, case.parameters)  # MINPACK needs residuals >= parameters: pad with zeros
    if case.precision != 64:
        raise NotComparable("MINPACK is float64 only")
    if size * case.parameters**2 > 5e8:
        raise NotComparable("small cases only")
    point = Point(case, problem)
    start, scratch = point.theta.copy(), np.empty(case.parameters * case.residuals)
    padding = size - case.residuals

    def residuals(theta: Array) -> Array:
        point.theta[:] = theta
        point.evaluate()
        return np.concatenate([point.residuals.ravel(), np.zeros(padding)])

    def jacobian(theta: Array) -> Array:
        if not np.array_equal(theta, point.theta):
            residuals(theta)
        j = point.jacobian(scratch).T
        return np.vstack([j, np.zeros((padding, case.parameters))]) if padding else j

    def step() -> int:
        result = least_squares(residuals, start, jacobian, method="lm", x_scale=1.0, max_nfev=10)
        residuals(result.x)
        return int(result.njev)

    return [Trial(scipy.__version__, step, point.outputs, "approximate: QR and trust region; time per Jacobian")]
