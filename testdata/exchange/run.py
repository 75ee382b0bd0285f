"""Checks and runs ONNX models: a JSON request on each line in, two lines of answers out.

The first answer is without ONNX Runtime's rewriting of the graph, and the second with it.
"""

import base64
import json
import sys
from typing import Any

import numpy as np
import onnx
import onnxruntime as ort


def array_of(values: Any, kind: str) -> Any:
    return np.array(values, {"tensor(string)": object, "tensor(float)": np.float32, "tensor(double)": np.float64}[kind])


def seconds_of(item: dict[str, Any]) -> Any:
    """Turns {"time": wall clock} into seconds, as the manual does, and leaves other objects alone."""
    if list(item) != ["time"] or not isinstance(item["time"], str):
        return item
    return (np.datetime64(item["time"]) - np.datetime64(0, "s")) / np.timedelta64(1, "s")


def answer(request: dict[str, Any], level: Any) -> str:
    model = base64.b64decode(request["model"])
    onnx.checker.check_model(model, full_check=True)
    options = ort.SessionOptions()
    options.graph_optimization_level, options.intra_op_num_threads = level, 1
    session = ort.InferenceSession(model, options)
    ports = {port.name: port for port in session.get_inputs() + session.get_overridable_initializers()}
    feed = {name: array_of(values, ports[name].type) for name, values in request["feed"].items()}
    outputs = session.run(None, feed)
    labels = outputs.pop(0).tolist() if outputs[0].dtype == object else []
    numbers = np.hstack(outputs[-2:])  # the ends of the intervals, if there are any
    return json.dumps({"Numbers": numbers.tolist(), "Labels": labels}, allow_nan=False)


def main() -> None:
    for line in sys.stdin:
        request = json.loads(line, object_hook=seconds_of)
        for level in ort.GraphOptimizationLevel.ORT_DISABLE_ALL, ort.GraphOptimizationLevel.ORT_ENABLE_ALL:
            try:
                print(answer(request, level))
            except Exception as error:
                sys.exit(f"{request['name']}, {level}: {error}")


if __name__ == "__main__":
    main()
