"""Write the scores and scalings that scikit-learn gives on a set of small cases.

From the repository's root: python testdata/scores.py > testdata/scores.json
"""

import json
import warnings
from typing import Any

import numpy as np
import sklearn
from numpy.typing import ArrayLike
from sklearn import metrics, preprocessing


def numbers(*parts: ArrayLike) -> list[float | None]:
    """Flatten the parts into one list, with None for NaN."""
    flat = np.concatenate([np.ravel(part) for part in parts]).astype(float)
    return [None if np.isnan(v) else float(v) for v in flat]


def regression(actual: ArrayLike, predicted: ArrayLike) -> dict[str, Any]:
    """Give MSE, RMSE, MAE, MAPE and R2: averaged, then for each output."""
    y, p = (np.array(m, dtype=float).reshape(np.shape(m)[0], -1) for m in (actual, predicted))
    scorers = [
        metrics.mean_squared_error,
        metrics.root_mean_squared_error,
        metrics.mean_absolute_error,
        metrics.mean_absolute_percentage_error,
        metrics.r2_score,
    ]
    pairs = [(y, p), *zip(y.T, p.T, strict=True)]
    scores = [numbers([score(*pair) for score in scorers]) for pair in pairs]
    return {"Actual": y.tolist(), "Predicted": p.tolist(), "Scores": scores}


def classification(actual: ArrayLike, probabilities: ArrayLike) -> dict[str, Any]:
    """Score classes 0, 1, ...; those beyond the last column have probability 0."""
    y, given = np.array(actual), np.array(probabilities, dtype=float)
    p = np.column_stack([1 - given, given]) if given.ndim == 1 else given
    p = np.pad(p, [(0, 0), (0, max(0, y.max() + 1 - p.shape[1]))])
    labels, predicted = list(range(p.shape[1])), p.argmax(axis=1)
    ranked = [c for c in labels if 0 < np.sum(y == c) < len(y)]

    def average(kind: str) -> list[float | None]:
        if not ranked:
            auc = np.nan
        elif len(labels) == 2:
            auc = metrics.roc_auc_score(y, p[:, 1])
        elif ranked == labels:
            auc = metrics.roc_auc_score(y, p, multi_class="ovr", average=kind)
        else:
            auc = metrics.roc_auc_score(y[:, None] == ranked, p[:, ranked], average=kind)
        precision = np.nan
        if ranked:
            precision = metrics.average_precision_score(y[:, None] == ranked, p[:, ranked], average=kind)
        return numbers(metrics.precision_recall_fscore_support(y, predicted, average=kind)[:3], auc, precision)

    def ranking(c: int) -> list[float]:
        scores = [metrics.roc_auc_score, metrics.average_precision_score]
        return [score(y == c, p[:, c]) if c in ranked else np.nan for score in scores]

    def curve(c: int) -> list[list[float]]:
        fpr, tpr, threshold = metrics.roc_curve(y == c, p[:, c], drop_intermediate=False)
        return [[t, x, z] for t, x, z in zip(threshold[1:], fpr[1:], tpr[1:], strict=True)]

    each = np.transpose(metrics.precision_recall_fscore_support(y, predicted, labels=labels)[:3])
    return {
        "Actual": y.tolist(),
        "Probabilities": given.reshape(len(y), -1).tolist(),
        "Overall": numbers(
            metrics.accuracy_score(y, predicted),
            metrics.log_loss(y, p, labels=labels),
            metrics.brier_score_loss(y, p, labels=labels),
        ),
        "Scores": [average("macro"), average("weighted")] + [numbers(each[c], ranking(c)) for c in labels],
        "Confusion": metrics.confusion_matrix(y, predicted, labels=labels).tolist(),
        "ROC": [curve(c) if c in ranked else [] for c in labels],
    }


def main() -> None:
    warnings.simplefilter("ignore")  # The edge cases warn, on purpose.
    rng = np.random.default_rng(1)
    y = (rng.normal(size=(14, 3)) * [1, 100, 10] + [5, 0, -40]).round(2)
    p = np.array([rng.multinomial(64, mix) for mix in rng.dirichlet([1, 1, 1], size=24)]) / 64
    drawn = [rng.choice(3, p=row) for row in p]
    scalers = [preprocessing.StandardScaler(), preprocessing.MinMaxScaler((-1, 1)), preprocessing.RobustScaler()]
    cases = {
        "Version": sklearn.__version__,
        "Regression": {
            "three outputs": regression(y, (y + rng.normal(size=y.shape)).round(2)),
            "worse than the mean": regression([1, 2, 3], [30, -20, 10]),
            "zero target": regression([0, 1, -2], [0.5, 1, -1]),
            "zero target met": regression([0, 1, -2], [0, 2, -1]),
            "constant targets": regression([[2, 2, 1], [2, 2, 3]], [[2, 2, 1], [2, 3, 2]]),
            "one row": regression([[3, 4]], [[2.5, 4]]),
        },
        "Classification": {
            "three classes": classification(drawn, p),
            "ties": classification([0, 1, 1, 0, 1, 0, 0, 1, 1], [0.5, 0.5, 0.8, 0.8, 0.2, 0.2, 0.1, 0.8, 0.9]),
            "all tied": classification([0, 1, 1], [[0.5, 0.5]] * 3),
            "certain and wrong": classification([0, 1, 1, 0], [1, 0, 1, 0]),
            "tiny probabilities": classification([0, 1, 0, 1], [1e-30, 1e-20, 1e-25, 0.7]),
            "absent class": classification([0, 2, 2], [[0.5, 0.25, 0.25], [0.5, 0, 0.5], [0, 0.25, 0.75]]),
            "absent but predicted": classification([0, 2, 2], [[0.5, 0.25, 0.25], [0, 0.75, 0.25], [0, 0, 1.0]]),
            "never predicted": classification([0, 1, 1], [0.1, 0.2, 0.4]),
            "unseen class": classification([0, 1, 2, 1], [0.1, 0.7, 0.4, 0.3]),
            "one class": classification([1, 1], [0.3, 0.9]),
            "one row": classification([1], [[0.25, 0.5, 0.25]]),
        },
        "Unscaled": y.tolist(),
        "Scaled": [scaler.fit_transform(y).tolist() for scaler in scalers],
    }
    print(json.dumps(cases, allow_nan=False).replace('}, "', '},\n"'))


if __name__ == "__main__":
    main()
