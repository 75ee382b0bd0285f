"""JAX, with whole epochs compiled as one jit of nested lax.scan loops."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import xla
from case import MOMENTUM, Case, Problem
from trial import Trial

type Tree = Any
type State = tuple[Tree, Tree, Tree, jax.Array]  # weights, two moments, update count


def logits(layers: Tree, case: Case, x: jax.Array) -> jax.Array:
    for w, b in layers[:-1]:
        x = xla.ACTIVATION[case.act](x @ w + b)
    return x @ layers[-1][0] + layers[-1][1]


def loss(layers: Tree, case: Case, x: jax.Array, y: jax.Array) -> jax.Array:
    z = logits(layers, case, x)
    if case.loss == "ce":
        return -jnp.sum(y * jax.nn.log_softmax(z)) / len(y)
    return jnp.mean((z - y) ** 2)


def update(case: Case, state: State, x: jax.Array, y: jax.Array) -> State:
    layers, m, v, t = state
    rate, direction = case.rate, jax.grad(loss)(layers, case, x, y)
    if case.opt == "momentum":
        direction = m = jax.tree.map(lambda m, g: MOMENTUM * m + g, m, direction)
    elif case.opt == "adam":
        t += 1
        m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, m, direction)
        v = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, v, direction)
        rate *= jnp.sqrt(1 - 0.999**t) / (1 - 0.9**t)
        direction = jax.tree.map(lambda m, v: m / (jnp.sqrt(v) + 1e-8), m, v)
    return jax.tree.map(lambda p, d: p - rate * d, layers, direction), m, v, t


def trials(case: Case, problem: Problem, threads: int) -> list[Trial]:
    xla.configure(case)
    epochs, batch = case.repeats(1000), case.batch_rows
    whole = case.rows - case.rows % batch
    rng = np.random.default_rng(1)
    unshuffled = np.tile(np.arange(case.rows, dtype=np.int32), (epochs, 1))

    @jax.jit
    def train(state: State, x: jax.Array, y: jax.Array, orders: jax.Array | None) -> State:
        def minibatch(state: State, rows: jax.Array) -> tuple[State, None]:
            bx, by = (a.at[rows].get(mode="promise_in_bounds", wrap_negative_indices=False) for a in (x, y))
            return update(case, state, bx, by), None

        def epoch(state: State, order: jax.Array | None) -> tuple[State, None]:
            if order is None:
                return update(case, state, x, y), None
            state, _ = jax.lax.scan(minibatch, state, order[:whole].reshape(-1, batch))
            return minibatch(state, order[whole:]) if whole < case.rows else (state, None)

        return jax.lax.scan(epoch, state, orders, length=epochs)[0]

    zeros = jax.tree.map(np.zeros_like, problem.layers)
    state, x, y = jax.device_put(((problem.layers, zeros, zeros, np.zeros((), case.dtype)), problem.x, problem.y))

    def step() -> int:
        nonlocal state
        # NumPy shuffles far faster than jax.random.permutation does on a CPU.
        orders = rng.permuted(unshuffled, axis=1) if batch < case.rows else None
        state = jax.block_until_ready(train(state, x, y, orders))
        return epochs

    @jax.jit
    def outputs(layers: Tree, x: jax.Array) -> jax.Array:
        z = logits(layers, case, x)
        return jax.nn.softmax(z) if case.loss == "ce" else z

    return [Trial(jax.__version__, step, lambda: np.asarray(outputs(state[0], x)))]
