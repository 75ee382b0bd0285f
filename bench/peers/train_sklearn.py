"""scikit-learn's MLPClassifier and MLPRegressor."""

import warnings

import sklearn
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor

from case import MOMENTUM, Case, Problem
from trial import NotComparable, Trial


def trials(case: Case, problem: Problem, threads: int) -> list[Trial]:
    classify = case.loss == "ce"
    if case.act not in ("sigmoid", "tanh", "relu"):
        raise NotComparable(f"scikit-learn has no {case.act}")
    if classify and (case.shape[-1] == 2 or not problem.y.any(0).all()):
        raise NotComparable("softmax needs three or more classes, all present in the data")
    warnings.simplefilter("ignore", ConvergenceWarning)
    sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
    model = (MLPClassifier if classify else MLPRegressor)(
        hidden_layer_sizes=case.shape[1:-1],
        activation="logistic" if case.act == "sigmoid" else case.act,
        solver="adam" if case.opt == "adam" else "sgd",
        learning_rate_init=case.rate,
        momentum=MOMENTUM if case.opt == "momentum" else 0,
        nesterovs_momentum=False,
        alpha=0,
        shuffle=case.batch_rows < case.rows,
        max_iter=1,
        n_iter_no_change=10**9,
        warm_start=True,
        random_state=1,
    )
    y = problem.y.argmax(1) if classify else problem.y[:, 0] if case.shape[-1] == 1 else problem.y
    few = problem.y.argmax(0)  # a row of each class
    model.fit(problem.x[few], y[few])  # creates the attributes replaced below
    model.coefs_ = [w.copy() for w, _ in problem.layers]
    model.intercepts_ = [b.copy() for _, b in problem.layers]
    model.set_params(batch_size=case.batch_rows, max_iter=case.repeats(50))

    def step() -> int:
        done = len(model.loss_curve_)
        return len(model.fit(problem.x, y).loss_curve_) - done

    predict = model.predict_proba if classify else model.predict
    return [Trial(sklearn.__version__, step, lambda: predict(problem.x))]
