"""FANN, for training and prediction. The loops run in C: see fann.c."""

import os
from ctypes import CDLL, c_double, c_float, c_void_p
from pathlib import Path

import numpy as np

from case import MOMENTUM, Array, Case, Problem
from trial import NotComparable, Trial

LINEAR, SIGMOID, SIGMOID_SYMMETRIC, LINEAR_PIECE = 0, 3, 5, 12  # enum fann_activationfunc_enum
# FANN has no ReLU, but RELU_CAP * clamp(z / RELU_CAP, 0, 1) equals it below the cap.
RELU_CAP = 1024
HIDDEN = {"sigmoid": (SIGMOID, 0.5), "tanh": (SIGMOID_SYMMETRIC, 1.0), "relu": (LINEAR_PIECE, 1 / RELU_CAP)}


def trials(case: Case, problem: Problem, threads: int) -> list[Trial]:
    training, classify = case.task == "train", case.loss == "ce"
    incremental = case.batch_rows == 1
    if case.act not in HIDDEN:
        raise NotComparable(f"FANN has no {case.act}")
    if training and (case.opt == "adam" or case.act == "relu" or 1 < case.batch_rows < case.rows):
        raise NotComparable("FANN cannot train with Adam, ReLU or minibatches")
    if training and case.opt == "momentum" and not incremental:
        raise NotComparable("FANN's batch mode has no momentum")

    home = Path(os.environ["PEERS_HOME"])
    version = (home / "fann-version").read_text()
    lib = CDLL(home / f"fann{case.precision}.so")
    lib.peer_create.restype = c_void_p
    scale = RELU_CAP if case.act == "relu" else 1
    weights = np.concatenate(
        [np.vstack([w * (scale if i else 1), b]).T.ravel() for i, (w, b) in enumerate(problem.layers)]
    )
    widths, (hidden, steepness) = np.array(case.shape, np.uintc), HIDDEN[case.act]
    output = SIGMOID if training and classify else LINEAR
    net = c_void_p(lib.peer_create(len(widths), widths.ctypes, weights.ctypes, hidden, c_double(steepness), output))
    x, y, out = problem.x.copy(), problem.y.copy(), np.empty_like(problem.y)  # FANN shuffles x and y in place
    repeats = case.repeats(10_000)

    def predict() -> int:
        lib.peer_predict(net, repeats, classify, case.rows, x.ctypes, out.ctypes)
        return repeats

    def train() -> int:
        rate, momentum = c_float(case.rate), c_float(MOMENTUM if case.opt == "momentum" else 0)
        lib.peer_train(net, repeats, incremental, rate, momentum, case.rows, x.ctypes, y.ctypes)
        return repeats

    def trained_outputs() -> Array:
        lib.peer_predict(net, 1, False, case.rows, problem.x.ctypes, out.ctypes)
        return out / out.sum(1, keepdims=True) if classify else out

    if not training:
        return [Trial(version, predict, lambda: out)]
    note = "incremental" if incremental else "batch"
    if classify:
        note += "; approximate: sigmoid outputs and squared error, as FANN has no softmax"
    return [Trial(version, train, trained_outputs, note)]
