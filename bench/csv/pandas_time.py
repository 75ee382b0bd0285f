"""Prints the shape of a CSV file, and the least time that pandas takes to read it."""

import sys
from time import perf_counter

import pandas as pd


def main() -> None:
    path, repeats = sys.argv[1], int(sys.argv[2])
    times = []
    for _ in range(repeats):
        start = perf_counter()
        table = pd.read_csv(path)
        times.append(perf_counter() - start)
    print(*table.shape, min(times))


if __name__ == "__main__":
    main()
