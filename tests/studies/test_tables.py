import csv
import re
import subprocess

import pandas as pd
import pytest

from nonlex.studies.tables import TABLES, TEXT_COLUMNS, write_table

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
        inputs = "".join(f"\\input{{{name}}}See \\ref{{tab:{name}}}.\n" for name in names)
        (tmp_path / "main.tex").write_text(
            f"\\documentclass[{size}pt]{{article}}\\begin{{document}}\n{inputs}\\end{{document}}"
        )
        command = [need_program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "main"]
        for _ in range(2):
            done = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
            assert done.returncode == 0, done.stdout
        log = (tmp_path / "main.log").read_text(errors="replace")
        assert not re.findall(".*(?:Overfull|Missing character|Warning).*", log)
        command = [need_program("pdftotext"), "-layout", "main.pdf", "-"]
        return subprocess.check_output(command, cwd=tmp_path, encoding="utf-8")

    return run


def markdown_rows(path):
    lines = path.read_text("utf-8").splitlines()[4:]
    return [[cell.strip() for cell in line[1:-1].split(" | ")] for line in lines]


def test_a_column_has_one_number_format(tmp_path):
    frame = pd.DataFrame(
        {
            "test_set": [1.0, None, 2.0],
            "gamma": [0.0001, 0.05, 5],
            "cv_accuracy": [0.5, 12.34, float("nan")],
            "cv_auc": [1.0, 1.0, 1.0],
            "selected": [True, False, None],
        }
    )
    write_table(tmp_path, "svm_grid", frame.to_dict("records"))
    assert [row[1:2] + row[4:8] for row in markdown_rows(tmp_path / "svm_grid.md")] == [
        ["1", "0.0001", "0.5", "1.000", "yes"],
        ["", "0.05", "12.3", "1.000", "no"],
        ["2", "5", "", "1.000", ""],
    ]
    assert (tmp_path / "svm_grid.csv").read_text().splitlines()[1] == ",1,,,0.0001,0.5,1,True,"


def test_names_stay_text_in_csv_and_markdown(tmp_path):
    write_table(tmp_path, "svm_features", [{"features": name, "size": 1} for name in NAMES])
    with (tmp_path / "svm_features.csv").open(encoding="utf-8", newline="") as file:
        names = [row["features"] for row in csv.DictReader(file)]
    assert names == [*NAMES[:2], "'=1+1", *NAMES[3:]]
    rows = markdown_rows(tmp_path / "svm_features.md")
    assert [len(row) for row in rows] == [3] * len(NAMES)
    assert rows[1][0] == r"\[1\] \<b\>\|\*bold\*\| \`a\` --"


def test_names_stay_text_in_latex(tmp_path, typeset):
    rows = [{"label": name, "system": name, "note": name} for name in NAMES]
    write_table(tmp_path, "ranking", rows, NAMES[:1])
    write_table(tmp_path, "svm_features", [{"features": chr(code)} for code in range(1, 0x250)])
    printed = "".join(typeset(["ranking", "svm_features"]).split())
    for piece in (r"\input{absent}50%$x", "[1]<b>|*bold*|", "--", "[U+7B11]", "twolines"):
        assert piece in printed


@pytest.mark.parametrize("size", [10, 12])
def test_every_table_is_captioned_fits_the_page_and_loses_no_row(tmp_path, typeset, size):
    texts = {"label": "confirmation", "features": "formants_stacked", "setting": "selected"}
    texts |= {"detector": "peer_predictions", "other": "a detector with a very long name"}
    texts |= {"system": "LDA llr mfcc+specdist (256, 121)", "verdict": "exceeds the noise"}
    for name, table in TABLES.items():
        columns = table.columns.split()
        row = {c: texts.get(c, "dev") if c in TEXT_COLUMNS else 0.625 for c in columns}
        row |= {c: 23.4 for c in columns if re.match("eer|gap|cv_|.pr", c)}
        notes = [{"note": "a note that is rather long " * 5 * (n % 2)} for n in range(45)]
        write_table(tmp_path, name, [row | note for note in notes])
    printed = typeset(TABLES, size)
    assert re.findall(r"See (\d+)\.", printed) == [str(n + 1) for n in range(len(TABLES))]
    assert printed.count("(23.4\u201323.4)") == 45 * 5
    assert "Table 2: Continued" in printed and "a note that is rather long" in printed
    assert "Components" in printed and "eer" not in printed.replace("peer", "")


def test_a_table_without_rows_is_still_valid(tmp_path, typeset):
    write_table(tmp_path, "gmm_eer", [], ["Skipped filler."])
    assert "Skipped filler" in " ".join(typeset(["gmm_eer"]).split())
