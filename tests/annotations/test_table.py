import pytest

from nonlex.annotations.events import Annotation, Event
from nonlex.annotations.formats import read_annotations
from nonlex.annotations.table import as_text
from nonlex.errors import NonlexError

CLEAN = "recording,start,end,label\n001,0.5,61.25,café\nNA,2,3,uh\n"
EXPECTED = [Annotation("001", [Event(0.5, 61.25, "café")]), Annotation("NA", [Event(2, 3, "uh")])]
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")

SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": SEMICOLONS,
    "separator line": "sep=;\n" + SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "headings": CLEAN.replace("recording,start,end", "RECORDING,Start (s),End Time"),
    "spaces": CLEAN.replace(",", " , ").replace("uh", '"uh"'),
    "blank rows": CLEAN.replace("\n", "\n,,,\n\n"),
    "title": "Fillers; second pass,,,\n\n" + CLEAN,
    "joined tables": CLEAN.replace("\nNA", "\nrecording,start,end,label\nNA"),
    "reordered": "label,note,end,start,recording\ncafé,,61.25,0.5,001\nuh,?,3,2,NA",
    "thousands": "recording;start_ms;end_ms;label\n001;500;61.250,0;café\nNA;2 000;3 000,0;uh",
    "clock times": CLEAN.replace("61.25", "00:01:01.250"),
    "milliseconds": "recording,start_ms,end_ms,label\n001,500,61250,café\nNA,2000,3000,uh",
    "file names": "file,onset,offset,event_label\n001.wav,0.5,61.25,café\nNA.WAV,2,3,uh",
}


def read(tmp_path, saved):
    (tmp_path / "a.csv").write_bytes(saved if isinstance(saved, bytes) else saved.encode())
    return read_annotations(tmp_path / "a.csv")


@pytest.mark.parametrize("way", SAVED)
def test_a_table_reads_the_same_however_it_is_saved(tmp_path, way):
    assert read(tmp_path, SAVED[way]) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "\nb,1,5,2,5,uh", "row 5: there are 6 cells under 4 headings"),
        (CLEAN + "b,1,,uh", "row 4: the end is empty"),
        (CLEAN + "b,1,2", "row 4: the label is empty"),
        (CLEAN + ",1,2,uh", "row 4: the recording is empty"),
        (CLEAN + 'b,1,2,"uh\nb,3,4,uh\n', "row 4: a quotation mark"),
        (SEMICOLONS + "b;1.234;1.235,5;uh", "row 4: the start is '1.234'"),
        ("start,end,label,End\n", "row 1: two columns"),
        ("start,label\n1,uh", "no column is headed 'end'"),
        ("", "no column"),
    ],
)
def test_an_unclear_table_is_refused_with_the_row(tmp_path, text, message):
    with pytest.raises(NonlexError, match=rf"a\.csv.*{message}"):
        read(tmp_path, text)


@pytest.mark.parametrize("cell", ["=1+1", "+1", "-x", "@x", "\tx", " =x", "'=x"])
def test_formulas_become_text(cell):
    assert as_text(cell) == "'" + cell


@pytest.mark.parametrize("cell", ["", "uh-huh", "'kay", "a=b"])
def test_plain_text_is_left_alone(cell):
    assert as_text(cell) == cell
