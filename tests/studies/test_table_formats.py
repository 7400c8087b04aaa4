import csv
import subprocess

import numpy as np
import pandas as pd
import pytest

from nonlex.studies.table_formats import write_table
from nonlex.studies.tables import TABLES

NAMES = [
    r"\input{absent} 50% $x^2$ #1 a_b & ~",
    "[1] <b>|*bold*| `a` --",
    "=1+1",
    "Željko Đurić Łukasz Müller",
    "笑い 😀",
    "W" * 90,
    "two\nlines",
]


@pytest.fixture
def typeset(tmp_path, need_program):
    def run(names, size=10):
        inputs = "".join(f"\\input{{{name}}}\n" for name in names)
        (tmp_path / "main.tex").write_text(
            f"\\documentclass[{size}pt]{{article}}\\begin{{document}}\n{inputs}\\end{{document}}"
        )
        command = [need_program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "main"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
        assert done.returncode == 0, done.stdout
        log = (tmp_path / "main.log").read_text(errors="replace")
        assert "Overfull" not in log and "Missing character" not in log
        command = [need_program("pdftotext"), "-layout", "main.pdf", "-"]
        return subprocess.check_output(command, cwd=tmp_path, encoding="utf-8")

    return run


def markdown_rows(path):
    lines = path.read_text("utf-8").splitlines()[4:]
    return [[cell.strip() for cell in line[1:-1].split(" | ")] for line in lines]


def test_a_column_has_one_number_format(tmp_path):
    frame = pd.DataFrame(
        {
            "eer": [0.5, 12.34, None],
            "recall": [1.0, 1.0, 1.0],
            "gamma": [0.0001, 0.05, 5],
            "components": [4, None, 256],
            "difference": [-0.0001, 2, -3.456],
            "selected": [True, False, None],
        }
    )
    write_table(frame, "Caption.", tmp_path / "t")
    assert markdown_rows(tmp_path / "t.md") == [
        ["0.5", "1.000", "0.0001", "4", "0.00", "yes"],
        ["12.3", "1.000", "0.05", "", "2.00", "no"],
        ["", "1.000", "5", "256", "-3.46", ""],
    ]
    pd.testing.assert_frame_equal(
        pd.read_csv(tmp_path / "t.csv").iloc[:, :5], frame.iloc[:, :5], check_dtype=False
    )


def test_names_stay_text_in_csv_and_markdown(tmp_path):
    write_table(pd.DataFrame({"speaker": NAMES, "n": 1}), "Caption.", tmp_path / "t")
    with (tmp_path / "t.csv").open(encoding="utf-8", newline="") as file:
        assert [row["speaker"] for row in csv.DictReader(file)] == [*NAMES[:2], "'=1+1", *NAMES[3:]]
    rows = markdown_rows(tmp_path / "t.md")
    assert [len(row) for row in rows] == [2] * len(NAMES)
    assert rows[1][0] == r"\[1\] \<b\>\|\*bold\*\| \`a\` --"


def test_names_stay_text_in_latex(tmp_path, typeset):
    every = [chr(code) for code in range(1, 0x250)]
    write_table(pd.DataFrame({"speaker": NAMES, "note": NAMES}), NAMES[0], tmp_path / "names")
    write_table(pd.DataFrame({"speaker": every}), "Every character.", tmp_path / "every")
    printed = "".join(typeset(["names", "every"]).split())
    for piece in (r"\input{absent}50%$x", "[1]<b>|*bold*|", "--", "[U+7B11]", "twolines"):
        assert piece in printed


@pytest.mark.parametrize("size", [11, 12])
def test_every_table_fits_the_page_and_loses_no_number(tmp_path, typeset, size):
    texts = {"label": "confirmation", "features": "formants_stacked", "speaker": "MW" * 20}
    numbers = iter(range(10_000, 99_999))
    for name, table in TABLES.items():
        frame = pd.DataFrame(
            {
                column: [
                    f"{texts[column]}{row}" if column in texts else next(numbers)
                    for row in range(40)
                ]
                for column in table.columns.split()
                if column != "note"
            }
        )
        frame["note"] = np.where(frame.index % 2, "a note that is rather long " * 5, None)
        write_table(frame, table.caption, tmp_path / name)
        write_table(frame[:0], table.caption, tmp_path / f"empty_{name}")
    printed = typeset([*TABLES, *(f"empty_{name}" for name in TABLES)], size)
    found = {word.partition(".")[0] for word in printed.split()}
    assert found >= set(map(str, range(10_000, next(numbers))))
    assert "(1) a note that is rather long" in printed
