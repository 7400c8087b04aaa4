import csv
import sys

import pytest

from nonlex.annotations.events import Annotation, Event
from nonlex.annotations.formats import write_annotations
from nonlex.cli.main import main

HEADER = "recording,start,end,label\n"


@pytest.fixture
def evaluate(capsys, tmp_path, monkeypatch):
    """Write the files, run the command, and return each label's collar counts and the notes."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, files=None, status=0):
        for name, text in (files or {}).items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        assert main(["evaluate", *map(str, arguments)]) == status
        out, notes = capsys.readouterr()
        counts = {
            row["label"]: [int(row[name]) for name in ("hits", "false_alarms", "misses")]
            for row in csv.DictReader(out.splitlines())
            if row["measure"] == "collar"
        }
        return counts, notes

    return run


@pytest.mark.parametrize("reference", [".", "events.csv"])
def test_the_published_detector_gets_its_published_score(shared, capsys, reference):
    folder = shared / "corpora/parlaspeech-hr"
    assert main(["evaluate", str(folder / reference), str(folder / "peer_predictions.csv")]) == 0
    collar, overlap, frame = csv.DictReader(capsys.readouterr().out.splitlines())
    assert round(float(collar["f1"]), 3) == 0.814
    assert 0.74 < float(collar["f1_low"]) < 0.8 < 0.83 < float(collar["f1_high"]) < 0.88
    assert (overlap["measure"], frame["measure"]) == ("overlap", "frame")


def test_a_terminal_gets_a_table(shared, capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    folder = shared / "corpora/parlaspeech-hr"
    main(["evaluate", str(folder), str(folder / "peer_predictions.csv")])
    assert "0.814 (0.7" in capsys.readouterr().out


def test_a_corpus_needs_no_audio_and_knows_recordings_by_their_files(evaluate):
    files = {
        "c/recordings.csv": "recording,path,channel,partition\nl,call.wav,0,dev\nr,call.wav,1,dev\n"
        "x,x.wav,,train\n",
        "c/events.csv": HEADER + "l,1,2,filler\nr,5,6,filler\nx,1,2,filler\n",
        "p.csv": "recording,start,end,label,channel\ncall,1,2,filler,0\ncall,5,6,filler,0\n"
        "other,1,2,filler,0\ncall,1,2,laughter,1\n",
    }
    counts, notes = evaluate("c", "p.csv", files=files)
    assert counts == {"filler": [1, 1, 2]}
    assert "lacks them: other." in notes
    assert "does not annotate them: laughter." in notes
    assert evaluate("c", "p.csv", "--partition", "dev")[0] == {"filler": [1, 1, 1]}


def test_a_missing_prediction_file_counts_as_misses(evaluate):
    files = dict.fromkeys(("r/a.txt", "r/b.txt", "p/a.txt"), "1\t2\tfiller\n")
    counts, notes = evaluate("r", "p", files=files)
    assert counts == {"filler": [1, 0, 1]}
    assert "all missed, as the predictions lack them: b." in notes


def test_a_table_with_only_a_header_is_a_recording_with_no_events(evaluate):
    files = {
        "r/a.csv": HEADER + "a,1,2,filler",
        "r/b.csv": HEADER,
        "p.csv": HEADER + "b,1,2,filler",
    }
    assert evaluate("r", "p.csv", files=files)[0] == {"filler": [0, 1, 1]}


def test_the_reference_s_tiers_need_not_be_in_the_predictions(evaluate):
    files = {
        "talk.csv": "tier,start,end,text\nwords,1,2,um\nphones,1,1.5,uh\n",
        "found.TextGrid": write_annotations([Annotation("a", [Event(1, 2, "filler")])], "textgrid"),
    }
    counts, notes = evaluate(*files, "--tier", "words", "--spellings", "filler=um,uh", files=files)
    assert counts == {"filler": [1, 0, 0]}
    assert "'found' is taken to be the reference's 'talk'" in notes


def test_channels_are_scored_apart_where_both_sides_have_them(evaluate):
    table = "recording,start,end,label,channel\na,1,2,filler,{}\n"
    files = {"0.csv": table.format(0), "1.csv": table.format(1), "mixed.csv": table.format("")}
    assert evaluate("0.csv", "1.csv", files=files)[0] == {"filler": [0, 1, 1]}
    assert evaluate("mixed.csv", "1.csv")[0] == {"filler": [1, 0, 0]}


def test_no_predictions_are_all_misses(evaluate):
    files = {"r.csv": HEADER + "a,1,2,filler", "p.csv": HEADER}
    assert evaluate(*files, files=files)[0] == {"filler": [0, 0, 1]}


@pytest.mark.parametrize(
    ("reference", "predicted", "message"),
    [
        ("a,1,2,filler", "b,1,2,filler", "No recording is in both"),
        ("x/a,1,2,filler\ny/a,1,2,filler", "a,1,2,filler", "could be x/a, y/a"),
        ("", "a,1,2,filler", "--labels"),
        ("a,1,2,filler", "a,2,1,filler", "p.csv, row 2"),
    ],
)
def test_what_cannot_be_scored_is_refused(evaluate, reference, predicted, message):
    files = {"r.csv": HEADER + reference, "p.csv": HEADER + predicted}
    assert message in evaluate(*files, files=files, status=1)[1]


@pytest.mark.parametrize("table", ["c/events.csv", "c/call.csv"])
def test_a_corpus_folder_s_channels_are_scored_apart(evaluate, table):
    text = "recording,start,end,label,channel\ncall,1,2,filler,{}\ncall,8,9,ignore,\n"
    files = {"c/call.wav": "", table: text.format(0), "p.csv": text.format(1) + "call,8,9,filler,1"}
    assert evaluate("c", "p.csv", files=files)[0] == {"filler": [0, 1, 1]}


def test_recordings_under_another_heading_are_scored_apart(evaluate):
    text = "clip,start,end,label\n{},1,2,filler\n{},5,6,filler\n"
    files = {"r.csv": text.format("a", "b"), "p.csv": text.format("b", "a")}
    assert evaluate(*files, files=files)[0] == {"filler": [0, 2, 2]}


def test_a_folder_of_labels_may_mix_formats_but_not_have_two_for_one_recording(evaluate):
    files = {
        "r/a.txt": "1\t2\tfiller\n",
        "r/b.csv": HEADER + "b,1,2,filler",
        "r/README.txt": "Labelled in May.",
        "p.csv": HEADER + "a,1,2,filler",
    }
    assert evaluate("r", "p.csv", files=files)[0] == {"filler": [1, 0, 1]}
    assert "both have 'a'" in evaluate("r", "p.csv", files={"r/a.csv": files["p.csv"]}, status=1)[1]
