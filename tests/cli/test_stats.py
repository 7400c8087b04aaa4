import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

import nonlex
from nonlex.cli.main import main

MODEL = Path(__file__).parents[1] / "models/format1/gmm.nonlex"
TWENTY = " ".join(["word"] * 20)
# Ana speaks for 30 s in `one` and 60 s in `two`. Bo speaks for 15 s. Nobody is near the laugh.
WORDS = f"""recording,start,end,speaker,text
one,0,30,Ana,um {TWENTY}
one,40,55,Bo,five words are said here
two,0,60,Ana,{TWENTY} {TWENTY}
"""
EVENTS = """recording,start,end,label
one,1,1.2,filler
one,10,10.4,filler
one,20,20.9,filler
one,45,45.5,filler
one,80,81,laughter
two,5,5.3,filler
"""


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("words.csv").write_text(WORDS)
    Path("events.csv").write_text(EVENTS)
    for name, seconds in (("one", 120), ("two", 60), ("three", 60)):
        soundfile.write(f"{name}.flac", np.zeros(8000 * seconds), 8000)
    return ["one.flac", "two.flac", "--events", "events.csv", "--speakers", "words.csv"]


@pytest.fixture
def stats(capsys):
    def call(*arguments, status=0):
        capsys.readouterr()
        assert main(["stats", *map(str, arguments)]) == status
        out, err = capsys.readouterr()
        return pd.read_csv(io.StringIO(out)) if out else err

    return call


def cells(table, label, *columns):
    return (
        table[table["label"] == label][list(columns)].astype(object).fillna("").to_numpy().tolist()
    )


def test_a_case_worked_out_by_hand(study, stats):
    table = stats(*study)
    columns = [
        "recording",
        "speaker",
        "count",
        "per_speech_min",
        "per_100_words",
        "median_duration_s",
    ]
    assert cells(table, "filler", *columns, "per_recording_min") == [
        ["one", "Ana", 3, 6, 15, 0.4, 1.5],
        ["one", "Bo", 1, 4, 20, 0.5, 0.5],
        ["one", "", 0, "", "", "", 0],
        ["two", "Ana", 1, 1, 2.5, 0.3, 1],
    ]
    assert cells(table, "laughter", "count") == [[0], [0], [1], [0]]
    # Three events allow a mean from 0.6187 to 8.7673, in half a minute.
    bounds = cells(table, "filler", "per_speech_min_low", "per_speech_min_high")[0]
    assert bounds == pytest.approx([1.2373, 17.5345], abs=1e-4)


def test_groups_add_up_counts_before_they_divide(study, stats):
    Path("people.csv").write_text("Participant;Age group\nana;young\nBo;old\n")
    Path("sessions.csv").write_text("file,task\none.flac,map\ntwo.flac,Map.\n")
    study += ["--metadata", "people.csv", "--metadata", "sessions.csv"]
    columns = "count", "speech_min", "words", "recording_min"
    assert cells(stats(*study, "--by", "Age group"), "filler", "age_group", *columns) == [
        ["old", 1, 0.25, 5, 2],
        ["young", 4, 1.5, 60, 3],
        ["", 0, 0, 0, 2],
    ]
    by_task = stats(*study, "--by", "task")
    assert cells(by_task, "filler", *columns) == [[5, 1.75, 65, 3]]
    assert cells(by_task, "laughter", "per_speech_min") == [[pytest.approx(1 / 1.75)]]
    assert "age_group" in stats(*study, "--by", "sex", status=1)


def test_a_recording_without_events_counts_and_unknown_speech_gives_no_rate(study, stats):
    table = stats("three.flac", *study, "--by", "label")
    assert cells(table, "filler", "recordings", "per_recording_min", "per_speech_min") == [
        [3, 1.25, ""]
    ]


def test_a_textgrid_gives_its_own_events_speakers_and_words(study, stats):
    said = [
        nonlex.Event(i, i + 1, word) for i, word in enumerate(["so", "uh", "we", "go", "um", "on"])
    ]
    grid = nonlex.write_annotations([nonlex.Annotation("talk", said[:1], 12)], "textgrid")
    head = grid[: grid.index("intervals: size")].replace('"so"', '"Ana-words"')
    spans = [*((e.start, e.end, e.label) for e in said), (6, 12, "")]
    lines = [f'intervals [1]:\nxmin = {a}\nxmax = {b}\ntext = "{text}"\n' for a, b, text in spans]
    Path("talk.TextGrid").write_text(f"{head}intervals: size = 7\n{''.join(lines)}")
    table = stats("talk.TextGrid", "--spellings", "filler=uh,um", "--speaker-tier", "*-words")
    columns = "speaker", "count", "per_speech_min", "per_100_words", "per_recording_min"
    assert cells(table, "filler", *columns) == [["Ana", 2, 20, 50, 10]]


def test_an_empty_tier_counts_as_zero(study, stats):
    found = nonlex.Annotation("talk", [nonlex.Event(1, 2, "filler")], 60, labels=["laughter"])
    Path("talk.TextGrid").write_text(nonlex.write_annotations([found], "textgrid"))
    assert stats("talk.TextGrid").set_index("label")["count"].to_dict() == {
        "filler": 1,
        "laughter": 0,
    }


def test_each_format_holds_the_table_and_text_stays_text(study, stats):
    Path("sessions.csv").write_text("recording,task\none,=1+1\ntwo,<script>x</script>\n")
    study += ["--metadata", "sessions.csv", "--by", "task"]
    stats(*study, "-o", "a.csv", "-o", "a.parquet", "-o", "a.html")
    as_csv, as_parquet = pd.read_csv("a.csv"), pd.read_parquet("a.parquet")
    assert "'=1+1" in set(as_csv.pop("task")) and "=1+1" in set(as_parquet.pop("task"))
    pd.testing.assert_frame_equal(as_csv, as_parquet, check_dtype=False)
    page = Path("a.html").read_text()
    assert "<circle" in page and "&lt;script&gt;x" in page and "<script>x" not in page
    assert "--force" in stats(*study, "-o", "a.csv", status=1)
    for name in ("events.csv", "words.csv", "sessions.csv"):
        assert "one of the inputs" in stats(*study, "-o", name, "--force", status=1)


def test_a_folder_of_results_gives_what_its_audio_gives(study, stats, small_corpus):
    Path("in").mkdir()
    shutil.copy(small_corpus / "audio/voice00_0000.wav", "in")
    soundfile.write("in/quiet.wav", np.zeros((8000, 2)), 8000)
    Path("in/bad.wav").write_text("no sound")
    options = ["in", "-m", str(MODEL), "--channels", "each"]
    for format in ("textgrid", "csv", "rttm"):
        main(["detect", *options, "-o", "out/", "-f", format])
        table = stats("out")
        assert table["count"].sum() > 0
        pd.testing.assert_frame_equal(table, stats(*options, status=1))


def test_ami_against_a_count_with_pandas(shared, stats):
    ami = shared / "corpora/ami-excerpts"
    options = ["--events", ami / "events.csv", "--speakers", ami / "words.csv"]
    table = stats(ami / "audio", *options, "--by", "speaker")
    events, words = pd.read_csv(ami / "events.csv"), pd.read_csv(ami / "words.csv")
    events = events[events["label"] != "ignore"].assign(duration=events["end"] - events["start"])
    expected = events.groupby(["talker", "label"])["duration"].agg(["size", "median"])
    found = table.set_index(["speaker", "label"]).loc[expected.index]
    assert table["count"].sum() == 172 + 73 + 39
    assert found[["count", "median_duration_s"]].to_numpy() == pytest.approx(expected.to_numpy())
    said = words[~words["text"].str.lower().isin(["uh", "um", "mm-hmm", "uh-huh"])]
    assert table[table["label"] == "filler"]["words"].sum() == pytest.approx(len(said), rel=0.02)
