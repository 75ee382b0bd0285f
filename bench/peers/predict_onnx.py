"""ONNX Runtime, with its input and output bound in advance, on blocks of rows."""

import os

import numpy as np
import onnxruntime as ort
from onnx import NodeProto, TensorProto, helper, numpy_helper

from case import LEAK, SELU_ALPHA, SELU_SCALE, Array, Case, Problem
from parallel import each, shares
from trial import NotComparable, Trial


class Graph:
    """The nodes and constants of a model, added one at a time."""

    def __init__(self, dtype: str) -> None:
        self.dtype = dtype
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def constant(self, value: Array | float) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value, self.dtype), f"c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def add(self, op: str, *inputs: str, **attributes: float) -> str:
        self.nodes.append(helper.make_node(op, inputs, [name := f"n{len(self.nodes)}"], **attributes))
        return name

    def activate(self, act: str, z: str) -> str:
        add, constant = self.add, self.constant
        # The operators LeakyRelu and Selu hold their constants in float32, too coarse for float64.
        match act, self.dtype:
            case "leaky", "float32":
                return add("LeakyRelu", z, alpha=LEAK)
            case "leaky", _:
                return add("Max", z, add("Mul", z, constant(LEAK)))
            case "selu", "float64":
                below = add("Sub", add("Exp", add("Min", z, constant(0))), constant(1))
                elu = add("Add", add("Relu", z), add("Mul", below, constant(SELU_ALPHA)))
                return add("Mul", elu, constant(SELU_SCALE))
            case "silu", _:
                return add("Mul", z, add("Sigmoid", z))
        return add(act.capitalize(), z)


def model(case: Case, problem: Problem) -> bytes:
    g, name = Graph(case.dtype), "x"
    for i, (w, b) in enumerate(problem.layers):
        name = g.add("Gemm", g.activate(case.act, name) if i else name, g.constant(w), g.constant(b))
    if case.loss == "ce":
        g.add("Softmax", name)
    g.nodes[-1].output[0] = "y"
    kind = helper.np_dtype_to_tensor_dtype(problem.x.dtype)
    x = helper.make_tensor_value_info("x", kind, ["rows", case.shape[0]])
    y = helper.make_tensor_value_info("y", kind, ["rows", case.shape[-1]])
    graph = helper.make_graph(g.nodes, "mlp", [x], [y], g.constants)
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()


def trial(case: Case, problem: Problem, block: int, inner_threads: int, outer_threads: int) -> Trial:
    options = ort.SessionOptions()
    options.intra_op_num_threads = inner_threads
    unfit = ["QuickGeluFusion"] if case.precision == 64 else []  # it turns SiLU into a float32-only operator
    session = ort.InferenceSession(model(case, problem), options, ["CPUExecutionProvider"], disabled_optimizers=unfit)
    out, repeats = np.empty_like(problem.y), case.repeats(1000)

    def bind(rows: slice) -> ort.IOBinding:
        binding = session.io_binding()
        binding.bind_ortvalue_input("x", ort.OrtValue.ortvalue_from_numpy(problem.x[rows]))
        binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_numpy(out[rows]))
        return binding

    def forward(bindings: list[ort.IOBinding]) -> None:
        for binding in bindings * repeats:
            session.run_with_iobinding(binding)

    plans = [[bind(rows) for rows in share] for share in shares(case.rows, block, outer_threads)]

    def step() -> int:
        each(forward, plans)
        return repeats

    return Trial(ort.__version__, step, lambda: out, f"{block}-row blocks")


def trials(case: Case, problem: Problem, threads: int) -> list[Trial]:
    if "PEERS_AVX2" in os.environ:
        raise NotComparable("ONNX Runtime cannot be held to AVX2")
    blocks = {min(case.rows, n) for n in (500, 2500)}
    splits = [(1, 1)] if threads == 1 else [(1, threads), (threads, 1)]
    return [trial(case, problem, block, *split) for split in splits for block in blocks]
