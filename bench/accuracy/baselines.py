"""Print scikit-learn's errors and fitting times on a folder of data sets.

Usage: baselines.py FOLDER > baselines.tsv

The folds and metrics are those of the Go command beside this file. A time is the
mean CPU time of one fold's fit on one thread. Nothing is written to the folder.
"""

import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn import compose, ensemble, linear_model, metrics, neural_network
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

FOLDS = 5
MOST_ROWS_TO_SEARCH = 1999


def on_numbers(model: Any) -> Pipeline:
    """Fill in and standardise the numbers, and one-hot encode the text."""
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    text = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = compose.ColumnTransformer(
        [("numbers", numbers, compose.make_column_selector(dtype_include="number"))],
        remainder=text,
    )
    return Pipeline([("columns", columns), ("last", model)])


def contenders(classify: bool, rows: int, targets: int) -> dict[str, Any]:
    """Return the unfitted baselines by name."""

    def network(solver: str) -> Pipeline:
        settings = {"solver": solver, "max_iter": 1000, "random_state": 0}
        if classify:
            return on_numbers(neural_network.MLPClassifier(**settings))
        regressor = neural_network.MLPRegressor(**settings)
        return on_numbers(compose.TransformedTargetRegressor(regressor, transformer=StandardScaler()))

    found = {"mlp_adam": network("adam")}
    if classify:
        found["hist_gb"] = ensemble.HistGradientBoostingClassifier(random_state=0)
        found["linear"] = on_numbers(linear_model.LogisticRegression(max_iter=1000))
    else:
        trees = ensemble.HistGradientBoostingRegressor(random_state=0)
        found["hist_gb"] = MultiOutputRegressor(trees) if targets > 1 else trees
        found["linear"] = on_numbers(linear_model.LinearRegression())
    if rows <= MOST_ROWS_TO_SEARCH:
        inner = "last__" if classify else "last__regressor__"
        grid = {
            f"{inner}alpha": [0.01, 0.1, 1.0, 10.0],
            f"{inner}hidden_layer_sizes": [(8,), (32,)],
        }
        scoring = "neg_log_loss" if classify else "neg_root_mean_squared_error"
        found["mlp_lbfgs"] = GridSearchCV(network("lbfgs"), grid, scoring=scoring, cv=3)
    return found


def report(path: Path, classify: bool, targets: list[str]) -> None:
    """Print a line for each baseline on one data set."""
    x = pd.read_csv(path, keep_default_na=False, na_values=[""])
    y = np.squeeze(np.column_stack([x.pop(name) for name in targets]))
    for name in x:
        numeric = pd.api.types.is_numeric_dtype(x[name])
        x[name] = x[name].astype(float if numeric else "category")
    for name, model in contenders(classify, len(x), len(targets)).items():
        error = seconds = 0.0
        for fold in range(FOLDS):
            held = np.arange(len(x)) % FOLDS == fold
            start = time.process_time()
            model.fit(x[~held], y[~held])
            seconds += time.process_time() - start
            if classify:
                p = model.predict_proba(x[held])
                error += metrics.log_loss(y[held], p, labels=model.classes_)
            else:
                error += metrics.root_mean_squared_error(y[held], model.predict(x[held]))
        metric = "log_loss" if classify else "rmse"
        cells = [metric, f"{error / FOLDS:.5g}", f"{seconds / FOLDS:.3f}"]
        print(path.stem, name, *cells, sep="\t", flush=True)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    warnings.simplefilter("ignore", ConvergenceWarning)
    print("name", "model", "metric", "value", "fit_seconds", sep="\t")
    with threadpool_limits(1):
        for row in pd.read_csv(folder / "index.tsv", sep="\t").itertuples():
            classify = row.task == "classification"
            report(folder / f"{row.name}.csv", classify, row.targets.split(","))


if __name__ == "__main__":
    main()
