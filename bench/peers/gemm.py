"""OpenBLAS's bare matrix product: the practical limit."""

import numpy as np

from case import Case, Problem
from trial import Trial


def trials(case: Case, problem: Problem, threads: int) -> list[Trial]:
    [(weights, _)], out, repeats = problem.layers, np.empty_like(problem.y), case.repeats(1000)

    def step() -> int:
        for _ in range(repeats):
            problem.x.dot(weights, out)
        return repeats

    return [Trial(np.__version__, step, lambda: out)]
