"""NumPy, in place, on cache-sized blocks of rows shared out between threads."""

import numpy as np

from activation import InPlace, bind
from case import Array, Case, Problem
from parallel import each, shares
from trial import Trial

type Layer = tuple[Array, Array, Array, InPlace]  # weights, biases, outputs, their activation
type Plan = list[tuple[Array, list[Layer], Layer]]  # per block: its input, hidden layers and last layer


def trial(case: Case, problem: Problem, threads: int, block: int) -> Trial:
    out, repeats = np.empty_like(problem.y), case.repeats(1000)

    def plan(share: list[slice]) -> Plan:
        # Full-size biases are quicker than broadcasting.
        buffers = [(w, np.tile(b, (block, 1)), *np.zeros((2, block, len(b)), case.dtype)) for w, b in problem.layers]
        blocks = []
        for rows in share:
            x = problem.x[rows]
            n = len(x)
            *hidden, last = [(w, b[:n], z[:n], bind(case.act, z[:n], spare[:n])) for w, b, spare, z in buffers]
            blocks.append((x, hidden, (last[0], last[1], out[rows], last[3])))
        return blocks

    def forward(blocks: Plan) -> None:
        for a, hidden, last in blocks * repeats:
            for w, b, z, activate in hidden:
                np.add(a.dot(w, z), b, z)
                a = activate()
            w, b, z, _ = last
            np.add(a.dot(w, z), b, z)
            if case.loss == "ce":
                z -= z.max(1, keepdims=True)
                z /= np.exp(z, z).sum(1, keepdims=True)

    plans = [plan(share) for share in shares(case.rows, block, threads)]

    def step() -> int:
        each(forward, plans)
        return repeats

    return Trial(np.__version__, step, lambda: out, f"{block}-row blocks")


def trials(case: Case, problem: Problem, threads: int) -> list[Trial]:
    return [trial(case, problem, threads, block) for block in {min(case.rows, n) for n in (200, 500, 2000)}]
