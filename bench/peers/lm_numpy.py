"""The algorithm of MATLAB's trainlm: explicit Jacobian, BLAS syrk, LAPACK Cholesky."""

from collections.abc import Callable
from math import ceil

import numpy as np
from scipy.linalg import get_blas_funcs, get_lapack_funcs

from case import Array, Case, Problem
from jacobian import Point
from parallel import each, shares
from trial import Trial

type Direction = Callable[[Point, float], Array]  # the step to subtract, given the damping

MU_RANGE = 1e-6, 1e10
BLOCK = 2500  # the most residuals in one block of the Jacobian


def solve(matrix: Array, mu: float, right: Array) -> Array:
    """Solves (matrix + mu I) x = right from the lower triangle, which it overwrites."""
    matrix.T.reshape(-1)[:: len(matrix) + 1] += mu
    posv = get_lapack_funcs("posv", dtype=matrix.dtype)
    return posv(matrix, right, lower=1, overwrite_a=1)[1]


def iterate(case: Case, problem: Problem, direction: Direction, note: str) -> Trial:
    """The LM loop. It rebuilds even after a rejected step, so all iterations cost the same."""
    point, candidate, mu = Point(case, problem), Point(case, problem), case.residuals / 10

    def step() -> int:
        nonlocal point, candidate, mu
        np.subtract(point.theta, direction(point, mu), out=candidate.theta)
        candidate.evaluate()
        if candidate.loss < point.loss:
            point, candidate, mu = candidate, point, max(mu / 10, MU_RANGE[0])
        else:
            mu = min(mu * 10, MU_RANGE[1])
        return 1

    return Trial(np.__version__, step, lambda: point.outputs(), note)


def primal(case: Case, threads: int) -> Direction:
    """(J'J + mu I)^-1 J'r, summed over blocks of rows."""
    blocks = ceil(case.residuals / BLOCK)
    block = ceil(case.rows / (blocks if blocks == 1 else threads * ceil(blocks / threads)))
    size = case.parameters * case.shape[-1] * block
    jobs = [
        (share, np.empty(size, case.dtype), *np.empty((2, case.parameters, case.parameters), case.dtype))
        for share in shares(case.rows, block, threads)
    ]

    def build(point: Point, share: list[slice], scratch: Array, matrix: Array, term: Array) -> tuple[Array, Array]:
        gradient = np.zeros_like(point.theta)
        for i, rows in enumerate(share):
            jt = point.jacobian(scratch, rows)
            np.matmul(jt, jt.T, out=term if i else matrix)  # calls syrk and, unlike SciPy's, frees the GIL
            if i:
                matrix += term
            gradient += jt @ point.residuals[:, rows].ravel()
        return matrix, gradient

    def direction(point: Point, mu: float) -> Array:
        (matrix, gradient), *others = each(lambda job: build(point, *job), jobs)
        for other_matrix, other_gradient in others:
            matrix += other_matrix
            gradient += other_gradient
        return solve(matrix.T, mu, gradient)

    return direction


def dual(case: Case) -> Direction:
    """J'(JJ' + mu I)^-1 r: the same step, from a smaller system when parameters > residuals."""
    syrk = get_blas_funcs("syrk", dtype=case.dtype)
    scratch = np.empty(case.parameters * case.residuals, case.dtype)
    matrix = np.zeros((case.residuals, case.residuals), case.dtype, order="F")

    def direction(point: Point, mu: float) -> Array:
        jt = point.jacobian(scratch)
        syrk(1, jt.T, c=matrix, lower=1, overwrite_c=1)
        return jt @ solve(matrix, mu, point.residuals.ravel())

    return direction


def trials(case: Case, problem: Problem, threads: int) -> list[Trial]:
    if case.parameters > case.residuals:
        return [iterate(case, problem, dual(case), "dual")]
    return [iterate(case, problem, primal(case, threads), "primal")]
