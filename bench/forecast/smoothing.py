"""Print statsmodels' exponential smoothing forecasts of a folder of series, as CSV.

The origins and horizons are those of the Go command beside this file, which reads the
output. At each origin, the kinds of error, trend and season are chosen by AICc.
"""

import argparse
import itertools
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.tsa.exponential_smoothing.ets import ETSModel

ORIGINS = 8
HORIZONS = {1: 6, 4: 8, 12: 12}  # by the steps in a year


def steps_in_year(times: Any) -> int:
    if pd.api.types.is_numeric_dtype(times):
        return 1
    first, second = pd.to_datetime(times[:2])
    return round(365 / (second - first).days)


def origins(length: int, horizon: int) -> list[int]:
    last = length - horizon
    first = min(last, length * 6 // 10)
    return sorted({first + (last - first) * i // (ORIGINS - 1) for i in range(ORIGINS)})


def best_fit(past: Any, period: int) -> Any:
    kinds = ["add", "mul"] if past.min() > 0 else ["add"]
    seasons = [None, *kinds] if period > 1 and len(past) >= 2 * period else [None]
    trends = [(None, False), ("add", False), ("add", True)]
    fits = []
    for error, (trend, damped), season in itertools.product(kinds, trends, seasons):
        if error == "add" and season == "mul":
            continue  # numerically unstable
        model = ETSModel(past, error, trend, damped, season, period if season else None)
        fits.append(model.fit(disp=False))
    return min((fit for fit in fits if np.isfinite(fit.aicc)), key=lambda fit: fit.aicc)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    warnings.simplefilter("ignore")
    print("series,origin,forecast")
    for path in sorted(parser.parse_args().folder.glob("*.csv")):
        table = pd.read_csv(path)
        period = steps_in_year(table["time"])
        horizon = HORIZONS[period]
        for origin in origins(len(table), horizon):
            past = table["value"][:origin].astype(float)
            scale = past.abs().mean()  # the optimizer does better on values near 1
            for value in best_fit(past / scale, period).forecast(horizon):
                print(f"{path.stem},{origin},{value * scale}")


if __name__ == "__main__":
    main()
