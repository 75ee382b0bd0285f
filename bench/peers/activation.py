"""The hidden activations of the NumPy peers, in place, and their slopes."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import expit

from case import LEAK, SELU_ALPHA, SELU_SCALE, Array

type InPlace = Callable[[], Array]

# Each takes the outputs and the spare array that `bind` was given.
SLOPE: dict[str, Callable[[Array, Array], Array]] = {
    "sigmoid": lambda a, _: a * (1 - a),
    "tanh": lambda a, _: 1 - a * a,
    "relu": lambda a, _: a > 0,
    "leaky": lambda a, _: np.maximum(a > 0, a.dtype.type(LEAK)),
    "selu": lambda a, _: np.where(a > 0, SELU_SCALE, a + SELU_SCALE * SELU_ALPHA),
    "silu": lambda a, sigmoid: sigmoid + a * (1 - sigmoid),
}


def logistic(z: Array, out: Array) -> InPlace:
    """expit is one call but scalar, so larger arrays go through NumPy's vector exp."""
    if z.size < 500:
        return partial(expit, z, out)
    return lambda: np.reciprocal(np.add(np.exp(np.negative(z, out), out), 1, out), out)


def bind(name: str, z: Array, spare: Array) -> InPlace:
    """Returns a call that activates z. spare has z's shape and starts as zeros."""

    def selu() -> Array:
        np.multiply(np.expm1(np.minimum(z, 0, out=spare), spare), SELU_ALPHA, spare)
        return np.multiply(np.add(np.maximum(z, 0, out=z), spare, z), SELU_SCALE, z)

    gate = logistic(z, spare)
    calls: dict[str, InPlace] = {
        "sigmoid": logistic(z, z),
        "tanh": partial(np.tanh, z, z),
        "relu": partial(np.maximum, z, spare, out=z),  # full-size zeros are quicker than broadcasting
        "leaky": lambda: np.maximum(z, np.multiply(z, LEAK, spare), out=z),
        "selu": selu,
        "silu": lambda: np.multiply(z, gate(), z),
    }
    return calls[name]
