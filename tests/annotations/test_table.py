import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nonlex.annotations.document import TextFile
from nonlex.annotations.events import Annotation, Event
from nonlex.annotations.formats import annotation_bytes, read_annotations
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


@pytest.mark.parametrize("heading", ["clip", "Session ID", "wav_file", "FileID", "meeting", "uri"])
def test_the_usual_headings_name_recordings(tmp_path, heading):
    assert read(tmp_path, CLEAN.replace("recording", heading)) == EXPECTED
    rows = [
        {heading: a.recording, "start": e.start, "end": e.end, "label": e.label}
        for a in EXPECTED
        for e in a.events
    ]
    (tmp_path / "a.json").write_text(json.dumps(rows))
    assert read_annotations(tmp_path / "a.json") == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("recording", "take"),
        "trial,start,end,label\n1,1,2,uh\n2,5,6,uh",
        "session,clip,start,end,label\na,1,1,2,uh\nb,1,5,6,uh",
    ],
)
def test_another_column_that_could_be_the_recording_stops_the_reading(tmp_path, text):
    with pytest.raises(NonlexError, match=r"'(take|trial|session)' .* could name recordings"):
        read(tmp_path, text)


def test_columns_that_describe_events_do_not(tmp_path):
    text = (
        ",start,end,label,Duration (s),note,f1,site,sure\n0,1,2,uh,1,a,5.5,x,y\n1,5,7,uh,2,b,6.1,x,"
    )
    assert read(tmp_path, text) == [Annotation("a", [Event(1, 2, "uh"), Event(5, 7, "uh")])]


@given(st.text("ab ,1é€š’ʃəː中"), st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))  # noqa: RUF001
def test_text_is_decoded_without_guessing_from_the_language(text, encoding):
    text = text.encode(encoding, "ignore").decode(encoding)
    assert TextFile.of(text.encode(encoding), Path("a")).text == text


def test_parquet_is_shared_with_pandas(tmp_path):
    import pandas as pd

    results = [EXPECTED[0], Annotation("none", [], 9.0, provenance={"model": "m"})]
    (path := tmp_path / "a.parquet").write_bytes(annotation_bytes(results, "parquet"))
    assert read_annotations(path) == results
    table = pd.read_parquet(path)
    assert table.iloc[0, :4].tolist() == ["001", 0.5, 61.25, "café"]
    table.rename(columns={"recording": "clip"}).to_parquet(path)
    assert read_annotations(path) == EXPECTED[:1]
