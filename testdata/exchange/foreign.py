"""Exports small networks from PyTorch and scikit-learn, with their answers.

    python foreign.py DIRECTORY

writes NAME.onnx for each, and answers.json. The files beside this script were made so.
"""

import json
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import pandas as pd
import torch
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler
from torch import nn

# A name, a model, and what its maker answers for X.
Export = tuple[str, onnx.ModelProto, Any]

X = np.random.default_rng(1).normal([0, 5, -3], [1, 2, 4], (30, 3)).astype(np.float32).astype(np.float64)
SHOWN = 5


class Standardize(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (x - x.new_tensor([0.0, 5.0, -3.0])) / x.new_tensor([1.0, 2.0, 4.0])


class View(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.view(x.size(0), -1)


class SecondColumn(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x[:, 1:3][:, 0]


def recent_network() -> nn.Module:
    torch.manual_seed(2)
    net = nn.Sequential(
        *(nn.Linear(3, 4), nn.GELU(), nn.Linear(4, 4), nn.LayerNorm(4), nn.GELU("tanh")),
        *(nn.Linear(4, 4), nn.ELU(0.7), nn.LayerNorm(4, bias=False), nn.Linear(4, 3), nn.Softplus(), SecondColumn()),
    )
    for weights in net.parameters():
        nn.init.normal_(weights, std=0.6)
    return net


def torch_networks() -> dict[str, nn.Module]:
    torch.manual_seed(1)
    return {
        "plain": nn.Sequential(nn.Linear(3, 4), nn.ReLU(), nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 2), nn.Softmax(1)),
        "smooth": nn.Sequential(
            *(Standardize(), nn.Linear(3, 4), nn.SiLU(), nn.Linear(4, 4, bias=False), nn.SELU()),
            *(nn.Linear(4, 4), nn.LeakyReLU(0.3), nn.Linear(4, 1), nn.Sigmoid()),
        ),
        "normalized": nn.Sequential(
            *(nn.Flatten(), nn.BatchNorm1d(3), nn.Linear(3, 4), nn.BatchNorm1d(4, eps=1e-3), nn.ReLU()),
            *(nn.Dropout(0.5), nn.Linear(4, 4), nn.Tanh(), nn.BatchNorm1d(4), nn.Linear(4, 3), nn.LogSoftmax(-1)),
        ),
    }


def torch_export(
    name: str, net: nn.Module, dtype: torch.dtype, shape: tuple[int, ...] = (3,), **options: Any
) -> Export:
    x = torch.tensor(X, dtype=dtype).reshape(-1, *shape)
    net.to(dtype)(x)  # moves the running statistics
    name = f"torch-{name}-{str(dtype)[-2:]}"
    path = Path(sys.argv[1], name + ".onnx")
    torch.onnx.export(net.eval(), (x,), path, verbose=False, **options)
    return name, onnx.load(path, load_external_data=False), net(x).detach().numpy().reshape(len(X), -1)


def torch_exports() -> Iterator[Export]:
    for dtype in torch.float32, torch.float64:
        for name, net in torch_networks().items():
            yield torch_export("script-" + name, net, dtype, dynamo=False)
    for name, net in torch_networks().items():
        yield torch_export("dynamo-" + name, net, torch.float32, external_data=False)
    image = nn.Sequential(View(), nn.Linear(3, 1))
    yield torch_export("dynamo-view", image, torch.float32, (1, 3), dynamic_shapes=[{0: "rows"}], external_data=False)
    any_rows = {"input_names": ["x"], "dynamic_axes": {"x": {0: "rows"}}}
    yield torch_export("script-view", image, torch.float32, (1, 3), dynamo=False, **any_rows)
    for opset in 13, 20:  # GELU and LayerNorm are spelt out in the first, and operators in the second
        yield torch_export(f"script-recent{opset}", recent_network(), torch.float32, dynamo=False, opset_version=opset)
    yield torch_export("dynamo-recent", recent_network(), torch.float32, external_data=False, opset_version=18)
    # By default, weights of any size go in a second file.
    yield torch_export("default", nn.Sequential(nn.Linear(3, 100), nn.ReLU(), nn.Linear(100, 1)), torch.float32)


def sklearn_exports() -> Iterator[Export]:
    small: dict[str, Any] = {"hidden_layer_sizes": (4, 3), "max_iter": 30, "random_state": 1}
    three = np.array(["a", "b", "c"])[np.arange(len(X)) % 3]
    pipelines = {
        "regressor": (StandardScaler(), MLPRegressor(**small), X[:, 0] * X[:, 1]),
        "binary": (MinMaxScaler(), MLPClassifier(activation="logistic", **small), (X[:, 0] > 0).astype(int)),
        "classes": (RobustScaler(), MLPClassifier(activation="tanh", **small), three),
    }
    for name, (scaler, mlp, y) in pipelines.items():
        pipeline = make_pipeline(scaler, mlp).fit(X, y)
        answers = pipeline.predict(X)[:, None] if name == "regressor" else pipeline.predict_proba(X)
        for dtype in np.float32, np.float64:
            yield f"sklearn-{name}-{dtype.__name__[-2:]}", to_onnx(pipeline, X.astype(dtype)), answers
    frame = pd.DataFrame(X, columns=["a", "b", "c"])
    apart = make_column_transformer((StandardScaler(), ["c", "a"]), (MinMaxScaler(), ["b"]))
    for name, steps, rows in (
        ("frame-32", [StandardScaler()], frame),  # in float64, but the converter joins its columns in float32
        ("imputer-32", [SimpleImputer(), RobustScaler()], frame.astype(np.float32)),
        ("columns-64", [apart], frame),
    ):
        pipeline = make_pipeline(*steps, MLPRegressor(**small)).fit(rows, X[:, 0] * X[:, 1])
        yield f"sklearn-{name}", to_onnx(pipeline, rows), pipeline.predict(rows)[:, None]


def main() -> None:
    warnings.simplefilter("ignore")
    answers = {}
    for name, model, y in (*torch_exports(), *sklearn_exports()):
        for node in model.graph.node:  # stack traces, with the paths of the machine
            node.ClearField("metadata_props")
            node.ClearField("doc_string")
        onnx.save(model, Path(sys.argv[1], name + ".onnx"))
        answers[name] = y[:SHOWN].tolist()
    Path(sys.argv[1], "answers.json").write_text(json.dumps({"X": X[:SHOWN].tolist(), "Y": answers}) + "\n")


if __name__ == "__main__":
    main()
