"""The iteration of lm_numpy, many at a time under jit."""

from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import cho_factor, cho_solve

import xla
from case import Case, Problem
from jacobian import Point
from lm_numpy import MU_RANGE
from trial import NotComparable, Trial

type Arrays = list[jax.Array]
type State = tuple[jax.Array, jax.Array]  # weights, damping


def trials(case: Case, problem: Problem, threads: int) -> list[Trial]:
    order = min(case.parameters, case.residuals)
    if case.parameters * case.residuals * order > 5e8:
        raise NotComparable("small cases only: XLA has no syrk")
    xla.configure(case)
    point, iterations = Point(case, problem), case.repeats(200)

    def forward(theta: jax.Array, x: jax.Array) -> tuple[Arrays, Arrays, Arrays, jax.Array]:
        """Each layer's weights and inputs, the hidden layers' slopes, and the outputs."""
        weights = [theta[span].reshape(m + 1, n) for span, (m, n) in zip(point.spans, pairwise(case.shape))]
        inputs, slopes = [x], []
        for w in weights[:-1]:
            z = w.T @ inputs[-1]
            a, slope = jax.jvp(xla.ACTIVATION[case.act], (z,), (jnp.ones_like(z),))
            inputs.append(jnp.vstack([a, x[-1:]]))
            slopes.append(slope)
        return weights, inputs, slopes, weights[-1].T @ inputs[-1]

    def iterate(state: State, x: jax.Array, y: jax.Array) -> State:
        theta, mu = state
        weights, inputs, slopes, z = forward(theta, x)
        r, delta = (z - y).ravel(), jnp.eye(len(y), dtype=y.dtype)[:, :, None]
        blocks: Arrays = []
        for w, a in zip(weights[::-1], inputs[::-1]):
            blocks.insert(0, (a[:, None, None, :] * delta).reshape(w.size, -1))
            if slopes:
                delta = jnp.tensordot(w[:-1], delta, 1) * slopes.pop()[:, None, :]
        jt, damping = jnp.vstack(blocks), mu * jnp.eye(order, dtype=y.dtype)
        if case.parameters > case.residuals:
            candidate = theta - jt @ cho_solve(cho_factor(jt.T @ jt + damping, lower=True), r)
        else:
            candidate = theta - cho_solve(cho_factor(jt @ jt.T + damping, lower=True), jt @ r)
        better = jnp.sum((forward(candidate, x)[-1] - y) ** 2) < r @ r
        return jnp.where(better, candidate, theta), jnp.clip(jnp.where(better, mu / 10, mu * 10), *MU_RANGE)

    run = jax.jit(lambda state, x, y: jax.lax.fori_loop(0, iterations, lambda _, s: iterate(s, x, y), state))
    mu = np.array(case.residuals / 10, case.dtype)
    state, x, y = jax.device_put(((point.theta, mu), point.inputs[0], point.targets))

    def step() -> int:
        nonlocal state
        state = jax.block_until_ready(run(state, x, y))
        return iterations

    return [Trial(jax.__version__, step, lambda: np.asarray(forward(state[0], x)[-1]).T)]
