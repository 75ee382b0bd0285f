"""Compare the folder that main.go wrote with shap's permutation explainer, on one thread."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime
import shap
from numpy.typing import NDArray

Matrix = NDArray[np.float64]


def main() -> None:
    folder = Path(sys.argv[1])
    ours = json.loads((folder / "ours.json").read_text())
    names = ours["Explanation"]["Inputs"]
    contributions = np.array(ours["Explanation"]["Contributions"][0])
    rows = np.reshape(ours["Rows"], (-1, len(names)))
    reference, explained = rows[: -len(contributions)], rows[-len(contributions) :]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(folder / "model.onnx", options)

    def predict(x: Matrix) -> Matrix:
        return np.ravel(session.run(None, {name: x[:, j : j + 1] for j, name in enumerate(names)})[0])

    exact = shap.ExactExplainer(predict, reference)(explained, silent=True).values

    def report(who: str, values: Matrix, seconds: float) -> float:
        error = float(np.linalg.norm(values - exact) / np.linalg.norm(exact))
        print(f"{who:28} error {error:.2%}, {1000 * seconds / len(explained):.1f} ms of CPU for each row")
        return error

    goal = report("Explain", contributions, ours["Seconds"])
    explainer = shap.PermutationExplainer(predict, reference, seed=1)
    explainer(explained[:1], silent=True)  # compiles it
    for orders in (2**n for n in range(10)):
        start = time.process_time()
        values = explainer(explained, max_evals=orders * (2 * len(names) + 1), silent=True).values
        if report(f"shap, {orders} pairs of orders", values, time.process_time() - start) <= goal:
            break


if __name__ == "__main__":
    main()
