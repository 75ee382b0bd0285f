"""Writes the files of this folder with the programs that users have.

Run it here, with pandas, openpyxl, pyarrow, SciPy and LibreOffice installed.
"""

import datetime as dt
import decimal
import subprocess
import tempfile
import uuid
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.io
import scipy.sparse
from openpyxl.utils.datetime import CALENDAR_MAC_1904


def write_plots() -> None:
    """One table in every format."""
    plots = pd.DataFrame(
        {
            "site": ["north", "南区", None, 'a "b", <c> & d', "north", "two\nlines"],
            "dose": [0.1, 1.234, -2.5e-7, np.nan, 1e6 / 8, 0.3],
            "count": [3, -40, 0, 123456789012, 7, 7],
            "day": pd.to_datetime(["2024-02-29", "1999-12-31", None, "1969-07-20", "2030-01-02", "1904-06-01"]),
            "moment": pd.date_range("2024-03-01", periods=6, freq="12345s"),
        }
    )
    plots.to_csv("plots.csv", index=False)
    plots.to_csv("plots.tsv.gz", index=False, sep="\t", compression={"method": "gzip", "mtime": 0})
    plots.to_json("plots.jsonl", orient="records", lines=True, date_format="iso", date_unit="s")
    plots.to_parquet("plots.parquet")
    pq.write_table(
        pa.Table.from_pandas(plots),
        "plots-plain.parquet",
        compression="zstd",
        use_dictionary=False,
        data_page_version="2.0",
        row_group_size=4,
        use_deprecated_int96_timestamps=True,
    )
    plots.to_excel("plots.xlsx", index=False)
    book = openpyxl.load_workbook("plots.xlsx")
    book.epoch = CALENDAR_MAC_1904
    book.save("plots-1904.xlsx")
    resave("plots.xlsx", "plots-libreoffice.xlsx")


def resave(source: str, target: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        command = ["soffice", "--headless", "--convert-to", "xlsx", "--outdir", folder, source]
        subprocess.run(command, check=True)
        Path(target).write_bytes(Path(folder, source).read_bytes())


def write_formulas() -> None:
    """Formulas without values, as openpyxl leaves them, and with them."""
    book = openpyxl.Workbook()
    sheet = book.worksheets[0]
    sheet.append(["x", "third", "big", "word"])
    for row in range(2, 5):
        sheet.append([3 * row, f"=A{row}/8", f"=A{row}>6", f'=IF(A{row}>6,"yes","")'])
        sheet.cell(row, 2).number_format = "0%"
    book.save("formulas-uncomputed.xlsx")
    resave("formulas-uncomputed.xlsx", "formulas.xlsx")


def write_types() -> None:
    """The rarer types of Parquet."""
    columns = {
        "single": pa.array([0.1, None, 3.4e38], pa.float32()),
        "half": pa.array(np.array([1.5, -0.25, 2048], np.float16)),
        "small": pa.array([-128, None, 127], pa.int8()),
        "unsigned": pa.array([4294967295, 0, None], pa.uint32()),
        "long": pa.array([9007199254740993, None, -5], pa.int64()),
        "money": pa.array([decimal.Decimal("-12.34"), None, decimal.Decimal("0.10")]),
        "truth": pa.array([True, None, False]),
        "category": pa.array(["b", None, "b"]).dictionary_encode(),
        "date": pa.array([dt.date(1950, 1, 2), None, dt.date(2024, 2, 29)]),
        "clock": pa.array([dt.time(1, 2, 3), None, dt.time(23, 0)]),
        "nothing": pa.nulls(3),
        "id": pa.array([uuid.UUID(int=255).bytes, None, None], pa.uuid()),
        "list": pa.array([[1, 2], None, [3]]),
        "place": pa.array([{"city": "Oslo", "floor": 2}, None, {"city": None, "floor": 3}]),
    }
    pq.write_table(pa.table(columns), "types.parquet", compression="gzip")
    times = pd.date_range("2024-07-01 09:00", periods=3, freq="h", tz="Asia/Tokyo")
    pd.DataFrame({"when": times}, index=[7, 2, 5]).to_parquet("zoned.parquet")


def write_matlab() -> None:
    x = np.array([[0.1, 10], [np.nan, 20], [0.3, 30], [-4e-9, 40]])
    y = np.array([1, 0, 0, 300], np.int16)
    kind = np.array(["a", "β", "", "a b"], object)
    scipy.io.savemat("rows.mat", {"X": x, "y": y, "kind": kind, "rate": 0.5, "title": "Plots"})
    scipy.io.savemat(
        "columns.mat",
        {"X": x.T.astype(np.float32), "y": scipy.sparse.csc_matrix(y * 1.0), "kind": kind.astype(str)},
        do_compression=True,
    )
    odd = {"data": {"X": x, "y": y}, "z": x * 1j, "cube": np.zeros((2, 2, 2)), "other": np.ones(7)}
    scipy.io.savemat("workspace.mat", odd, do_compression=True)


write_plots()
write_formulas()
write_types()
write_matlab()
