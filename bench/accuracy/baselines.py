"""Print other tools' errors and times on a folder of data sets.

The folds and metrics are those of the Go command beside this file. A time is the mean
CPU time to fit and predict one fold on one thread. Nothing is written to the folder.
"""

import argparse
import re
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import catboost
import lightgbm
import numpy as np
import pandas as pd
from sklearn import compose, ensemble, gaussian_process, linear_model, metrics, neural_network
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import kernels
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

FOLDS = 5
MOST_ROWS_TO_SEARCH = 1999
MOST_LENGTH_SCALES = 20


def on_numbers(model: Any) -> Pipeline:
    """Fill in and standardise the numbers, and one-hot encode the text."""
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    text = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = compose.ColumnTransformer(
        [("numbers", numbers, compose.make_column_selector(dtype_include="number"))],
        remainder=text,
    )
    return Pipeline([("columns", columns), ("last", model)])


def network(classify: bool, solver: str) -> Pipeline:
    settings = {"solver": solver, "max_iter": 1000, "random_state": 0}
    if classify:
        return on_numbers(neural_network.MLPClassifier(**settings))
    regressor = neural_network.MLPRegressor(**settings)
    return on_numbers(compose.TransformedTargetRegressor(regressor, transformer=StandardScaler()))


def mlp_adam(classify: bool, _: pd.DataFrame) -> Any:
    return network(classify, "adam")


def mlp_lbfgs(classify: bool, x: pd.DataFrame) -> Any:
    if len(x) > MOST_ROWS_TO_SEARCH:
        return None
    inner = "last__" if classify else "last__regressor__"
    grid = {f"{inner}alpha": [0.01, 0.1, 1.0, 10.0], f"{inner}hidden_layer_sizes": [(8,), (32,)]}
    scoring = "neg_log_loss" if classify else "neg_root_mean_squared_error"
    return GridSearchCV(network(classify, "lbfgs"), grid, scoring=scoring, cv=3)


def hist_gb(classify: bool, _: pd.DataFrame) -> Any:
    if classify:
        return ensemble.HistGradientBoostingClassifier(random_state=0)
    return ensemble.HistGradientBoostingRegressor(random_state=0)


def linear(classify: bool, _: pd.DataFrame) -> Any:
    if classify:
        return on_numbers(linear_model.LogisticRegression(max_iter=1000))
    return on_numbers(linear_model.LinearRegression())


def default_catboost(classify: bool, x: pd.DataFrame) -> Any:
    kind = catboost.CatBoostClassifier if classify else catboost.CatBoostRegressor
    text = tuple(x.select_dtypes("category"))
    return kind(cat_features=text, thread_count=1, verbose=0, allow_writing_files=False)


def default_lightgbm(classify: bool, _: pd.DataFrame) -> Any:
    kind = lightgbm.LGBMClassifier if classify else lightgbm.LGBMRegressor
    return kind(n_jobs=1, verbose=-1)


def process(classify: bool, x: pd.DataFrame) -> Any:
    """A length for each input (one in all if many, or text) and noise, from three starts."""
    if classify:
        return None
    inputs = x.shape[1]
    separate = inputs <= MOST_LENGTH_SCALES and x.select_dtypes("category").empty
    lengths = np.full(inputs if separate else 1, np.sqrt(inputs))
    smooth = kernels.ConstantKernel() * kernels.RBF(lengths, (1e-2, 1e4))
    kernel = smooth + kernels.WhiteKernel(1e-2, (1e-10, 1))
    return on_numbers(
        gaussian_process.GaussianProcessRegressor(kernel, normalize_y=True, n_restarts_optimizer=2, random_state=0)
    )


# Each returns an unfitted model, or None if it sits the set out.
MODELS: dict[str, Callable[[bool, pd.DataFrame], Any]] = {
    "catboost": default_catboost,
    "lightgbm": default_lightgbm,
    "gaussian_process": process,
    "mlp_adam": mlp_adam,
    "mlp_lbfgs": mlp_lbfgs,
    "hist_gb": hist_gb,
    "linear": linear,
}
FOR_ONE_TARGET = {"catboost", "lightgbm", "hist_gb"}


def prepared(table: pd.DataFrame) -> pd.DataFrame:
    """Do what a careful user would: drop identifiers, mark categories, take dates apart."""
    columns = []
    for _, column in table.items():
        if pd.api.types.is_numeric_dtype(column):
            columns.append(column.astype(float))
        elif column.dropna().str.match(r"\d{4}-\d\d-\d\d").all():
            dates = pd.to_datetime(column, format="ISO8601")
            columns.append((dates - dates.min()).dt.total_seconds() / 86400)
            columns += [dates.dt.month, dates.dt.dayofyear, dates.dt.dayofweek, dates.dt.hour]
        elif 2 * column.nunique() < len(column):
            columns.append(column.fillna("").astype("category"))
    return pd.DataFrame({f"x{j}": column for j, column in enumerate(columns)})


def held_out(entry: pd.Series, rows: int) -> list[Any]:
    """Return a mask of each fold's test rows."""
    if entry.get("train", 0) > 0:
        return [np.arange(rows) >= entry["train"]]
    return [np.arange(rows) % FOLDS == fold for fold in range(entry.get("folds", FOLDS))]


def report(folder: Path, entry: pd.Series, names: list[str]) -> None:
    """Print a line for each model on one data set."""
    table = pd.read_csv(folder / f"{entry['name']}.csv", keep_default_na=False, na_values=[""])
    y = np.squeeze(np.column_stack([table.pop(name) for name in entry["targets"].split(",")]))
    x = prepared(table)
    classify = entry["task"] == "classification"
    if classify:
        y = pd.factorize(y)[0]
    for name in names:
        model = MODELS[name](classify, x)
        if model is None:
            continue
        if y.ndim > 1 and name in FOR_ONE_TARGET:
            model = MultiOutputRegressor(model)
        errors = []
        start = time.process_time()
        for test in held_out(entry, len(x)):
            model.fit(x[~test], y[~test])
            if classify:
                p = model.predict_proba(x[test])
                errors.append(metrics.log_loss(y[test], p, labels=model.classes_))
            else:
                errors.append(metrics.root_mean_squared_error(y[test], model.predict(x[test])))
        seconds = (time.process_time() - start) / len(errors)
        metric = "log_loss" if classify else "rmse"
        cells = [metric, f"{np.mean(errors):.5g}", f"{seconds:.3f}"]
        print(entry["name"], name, *cells, sep="\t", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("models", help="some of " + ",".join(MODELS))
    parser.add_argument("--run", default=".*", help="a pattern for the sets' whole names")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    print("name", "model", "metric", "value", "fit_seconds", sep="\t")
    with threadpool_limits(1):
        for _, entry in pd.read_csv(arguments.folder / "index.tsv", sep="\t").iterrows():
            if re.fullmatch(arguments.run, entry["name"]):
                report(arguments.folder, entry, arguments.models.split(","))


if __name__ == "__main__":
    main()
