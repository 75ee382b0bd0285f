"""JAX settings shared by the peers that use it."""

import os
from collections.abc import Callable

import jax

from case import LEAK, Case

ACTIVATION: dict[str, Callable[[jax.Array], jax.Array]] = {
    "sigmoid": jax.nn.sigmoid,
    "tanh": jax.numpy.tanh,
    "relu": jax.nn.relu,
    "leaky": lambda z: jax.nn.leaky_relu(z, LEAK),
    "selu": jax.nn.selu,
    "silu": jax.nn.silu,
}


def configure(case: Case) -> None:
    """Call before the first JAX operation, which is when XLA reads its flags."""
    flags = "--xla_cpu_max_isa=AVX2" if "PEERS_AVX2" in os.environ else "--xla_cpu_prefer_vector_width=512"
    if case.batch_rows * case.parameters < 20_000:
        # Makes the loop a single kernel: up to 4x faster on tiny steps, but can be far slower on large ones.
        flags += " --xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=10000000"
    os.environ["XLA_FLAGS"] = flags
    jax.config.update("jax_enable_x64", case.precision == 64)
    jax.config.update("jax_cpu_enable_async_dispatch", False)
