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


def answer(request: dict[str, Any], level: Any) -> str:
    model = base64.b64decode(request["model"])
    onnx.checker.check_model(model, full_check=True)
    options = ort.SessionOptions()
    options.graph_optimization_level, options.intra_op_num_threads = level, 1
    session = ort.InferenceSession(model, options)
    feed = {
        port.name: np.array(request["feed"][port.name], object if "string" in port.type else f"float{request['bits']}")
        for port in session.get_inputs()
    }
    *labels, numbers = session.run(None, feed)
    return json.dumps({"Numbers": numbers.tolist(), "Labels": labels[0].tolist() if labels else []}, allow_nan=False)


def main() -> None:
    for request in map(json.loads, sys.stdin):
        for level in ort.GraphOptimizationLevel.ORT_DISABLE_ALL, ort.GraphOptimizationLevel.ORT_ENABLE_ALL:
            try:
                print(answer(request, level))
            except Exception as error:
                sys.exit(f"{request['name']}, {level}: {error}")


if __name__ == "__main__":
    main()
