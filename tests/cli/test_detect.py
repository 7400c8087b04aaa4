import io
import json
import os
import shutil
import sys
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
import soxr

import nonlex
from nonlex.annotations.formats import read_annotations
from nonlex.cli.destination import SUFFIXES
from nonlex.cli.main import main
from nonlex.corpora.read import read_corpus
from nonlex.detection.batch import recording_names
from nonlex.evaluation.events import count_events

MODEL = Path(__file__).parents[1] / "models/format1/gmm.nonlex"
HEADER = "recording,start,end,label,score\n"


@pytest.fixture
def talk(tmp_path, small_corpus, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path(shutil.copy(small_corpus / "audio/voice00_0000.wav", "talk.wav"))


@pytest.fixture
def detect(capsys):
    def call(*arguments, status=0):
        assert main(["detect", "--model", str(MODEL), *map(str, arguments)]) == status
        printed = capsys.readouterr()
        return printed.err if status and not printed.out else printed.out + printed.err

    return call


def spans(events):
    return [(event.start, event.end, event.label) for event in events]


def table(text):
    return pd.read_csv(io.StringIO(text))


def test_a_pipe_gets_the_events_of_the_python_api(talk, detect):
    printed, events = detect(talk), nonlex.detect(talk, model=MODEL)
    assert printed.startswith(HEADER + "talk,")
    assert list(table(printed)[["start", "end", "label"]].itertuples(index=False)) == spans(events)
    samples, rate = soundfile.read(talk, dtype="int16")
    assert nonlex.detect(samples, rate, model=MODEL) == events


def test_a_terminal_gets_a_table_and_a_summary(talk, detect, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    fillers = len(nonlex.detect(talk, model=MODEL, labels="filler"))
    summary = detect(talk).partition("per minute")[2].split()
    assert summary[summary.index("filler") + 1 :][:2] == [str(fillers), f"{fillers * 60 / 7:.3f}"]


@pytest.mark.parametrize("format", [name for name in SUFFIXES if name != "html"])
def test_the_suffix_chooses_the_format_and_nothing_is_replaced_unasked(talk, detect, format):
    path = Path("talk" + SUFFIXES[format])
    path.write_text("mine")
    assert "--force" in detect(talk, "--output", path, status=1)
    assert path.read_text() == "mine"
    detect(talk, "--output", path, "--force")
    written, expected = read_annotations(path)[0].events, nonlex.detect(talk, model=MODEL)
    assert [(round(a, 3), round(b, 3), label) for a, b, label in spans(written)] == spans(expected)


def test_several_recordings_need_a_folder_for_a_format_that_holds_one(talk, detect):
    Path("more").mkdir()
    shutil.copy(talk, "more/talk.wav")
    assert "FOLDER/" in detect(".", "--format", "textgrid", status=1)
    detect(".", "--format", "html", "--output", "out")
    assert sorted(p.as_posix() for p in Path("out").rglob("*.html")) == [
        "out/more/talk.html",
        "out/talk.html",
    ]


@pytest.mark.parametrize("target", ["talk.wav", "link.csv", "m.nonlex", "list.txt", "talk.rttm"])
def test_no_input_is_replaced_even_with_force(talk, detect, target):
    Path("link.csv").symlink_to(talk)
    shutil.copy(MODEL, "m.nonlex")
    Path("list.txt").write_text("talk.wav\n")
    Path("talk.rttm").write_text("SPEAKER talk 1 0 7 <NA> <NA> Ana <NA> <NA>\n")
    before = Path(target).read_bytes()
    options = ["--list", "list.txt", "-m", "m.nonlex", "--speakers", "talk.rttm", "-f", "csv"]
    assert "one of the inputs" in detect(*options, "-o", target, "--force", status=1)
    assert Path(target).read_bytes() == before


def test_each_of_several_outputs_is_written_in_its_own_format(talk, detect):
    files = ["a.tsv", "a.jsonl", "a.parquet", "a.TextGrid", "out/talk.json"]
    options = [word for name in (*files[:-1], "a.html", "out/", "a.tsv") for word in ("-o", name)]
    detect(talk, *options, "-f", "json")
    expected = spans(nonlex.detect(talk, model=MODEL))
    assert all(spans(read_annotations(name)[0].events) == expected for name in files)
    assert Path("a.tsv").read_text().startswith(HEADER.replace(",", "\t"))
    assert "<html" in Path("a.html").read_text()
    assert json.loads(Path("out/talk.json").read_text())[0]["provenance"] == {
        "nonlex": version("nonlex"),
        "model": "gmm.nonlex",
        "checksum": nonlex.load(MODEL).checksum,
        "thresholds": nonlex.load(MODEL).thresholds,
    }


@pytest.mark.parametrize(
    "options",
    [("-o", "file/a.csv"), ("-o", "file/out/"), ("--scores", "file/scores"), ("--scores", ".")],
)
def test_an_unwritable_output_is_refused_before_any_work(talk, detect, monkeypatch, options):
    Path("file").touch()
    Path("talk.parquet").write_text("mine")
    monkeypatch.setattr("nonlex.detection.batch.Batch.run", lambda *_, **__: pytest.fail("ran"))
    assert "nonlex: " in detect(talk, "-o", "good.csv", *options, status=1)
    assert not Path("good.csv").exists()


def test_the_refusal_names_the_tiers_that_would_be_lost(talk, detect):
    words = nonlex.Annotation("talk", [nonlex.Event(0, 1, "hello")])
    grid = nonlex.write_annotations([words], "textgrid").replace('"hello"', '"words"', 1)
    Path("talk.TextGrid").write_text(grid)
    for output in ("talk.TextGrid", "./"):
        assert "'words'" in detect(talk, "-f", "textgrid", "-o", output, status=1)
    assert Path("talk.TextGrid").read_text() == grid


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_names_that_are_not_utf8_stay_apart(talk, detect):
    Path("in").mkdir()
    for name in (b"in/caf\xe9.wav", b"in/caf\xe8.wav"):
        shutil.copy(talk, os.fsdecode(name))
    assert set(table(detect("in"))["recording"]) == {"caf%E8", "caf%E9"}
    out = os.fsdecode(b"r\xe9sultats")
    for format in ("parquet", "elan", "html"):
        detect("in", "-f", format, "-o", f"{out}/", "--scores", f"{out}/scores")
        assert Path(out, "caf%E9" + SUFFIXES[format]).exists()
    assert "2 recordings" in detect("in", "-f", "elan", "-o", out, "--scores", f"{out}/scores")


def test_a_track_can_be_chosen_and_damage_gets_a_note(shared, detect, tmp_path):
    given = shared / "failing-inputs"
    both = given / "second-track.mkv"
    assert detect(both, "--track", "0") == HEADER
    each = table(detect(both, "--channels", "each"))
    assert set(each["channel"]) == {1}
    assert table(detect(both, "--track", "1"))["start"].equals(each["start"])
    assert "one-bad-frame.mp3" in detect(given / "one-bad-frame.mp3", "-o", tmp_path)
    assert json.loads((tmp_path / "_manifest.jsonl").read_text())["notes"]


def test_speakers_come_from_a_diarisation(talk, detect):
    fillers = nonlex.detect(talk, model=MODEL, labels="filler")
    Path("turns.rttm").write_text(
        f"SPEAKER talk 1 0 {fillers[0].end} <NA> <NA> Ana <NA> <NA>\n"
        f"SPEAKER talk 1 {fillers[0].end} 7 <NA> <NA> =Bo <NA> <NA>\n"
    )
    detect(talk, "--labels", "filler", "--speakers", "turns.rttm", "-o", "a.csv", "-o", "a.eaf")
    for name in ("a.csv", "a.eaf"):
        speakers = [event.speaker for event in read_annotations(name)[0].events]
        assert speakers == ["Ana", *["=Bo"] * (len(fillers) - 1)]


def test_a_leak_is_reported_once_for_channels_and_for_files_together(talk, detect):
    samples, rate = soundfile.read(talk)
    samples = np.concatenate([samples, 0 * samples])
    other = np.roll(samples, len(samples) // 2)
    near, far = samples + np.roll(other, 80) / 4, other + np.roll(samples, 80) / 4
    soundfile.write("both.wav", np.column_stack([near, far]) / 2, rate)
    soundfile.write("near.wav", near / 2, rate)
    soundfile.write("far.wav", far / 2, rate)
    assert (table(detect("near.wav"))["start"] > 7).any()
    each = table(detect("both.wav", "--channels", "each"))
    assert len(each) and ((each["start"] > 7) == (each["channel"] == 1)).all()
    together = table(detect("near.wav", "far.wav", "--together"))
    assert together["start"].tolist() == each["start"].tolist()


def test_names_are_stems_unless_two_files_share_one():
    paths = list(
        map(Path, ["x/a/talk.wav", "x/b/Talk.wav", "x/b/call.wav", "x/b/call.mp3", "x/b/v1.2.wav"])
    )
    assert list(recording_names(paths).values()) == [
        "a/talk",
        "b/Talk",
        "b/call.wav",
        "b/call.mp3",
        "v1.2",
    ]


def test_a_bad_file_is_named_and_the_others_finish(talk, detect):
    Path("bad.wav").write_text("no sound")
    printed = detect("bad.wav", "missing.wav", talk, "--scores", "scores", status=1)
    assert "nonlex: bad.wav" in printed and "nonlex: missing.wav" in printed
    assert printed.startswith(detect(talk))
    assert [path.name for path in Path("scores").iterdir()] == ["talk.parquet"]


@pytest.mark.parametrize(
    "samples", [np.zeros(48_000), np.zeros(0), np.full(30, 0.1), np.sin(np.arange(90)) / 2]
)
def test_silent_and_tiny_clips_give_only_the_header(talk, detect, samples):
    soundfile.write("clip.wav", samples, 16_000)
    assert detect("clip.wav", "--scores", ".") == HEADER
    assert len(pd.read_parquet("clip.parquet")) == -(-len(samples) // 160)


def test_scores_hold_each_frames_time_and_probabilities(talk, detect):
    samples, rate = soundfile.read(talk)
    soundfile.write("long.wav", np.concatenate([np.zeros(rate), *[samples] * 10]), rate)
    detect("long.wav", "--scores", "scores")
    stored = pd.read_parquet("scores/long.parquet")
    assert list(stored) == ["time", "confirmation", "filler", "laughter"]
    assert stored["time"].to_numpy() == pytest.approx(np.arange(7100) / 100 + 0.005)
    assert stored.to_numpy() == pytest.approx(nonlex.load(MODEL).scores("long.wav").to_numpy())


def test_each_channel_is_reported_on_its_own(talk, detect):
    samples, rate = soundfile.read(talk)
    soundfile.write("call.wav", np.column_stack([np.zeros_like(samples), samples]), rate)
    each = table(detect("call.wav", "--channels", "each"))
    assert set(each["channel"]) == {1}
    assert each["start"].tolist() == table(detect(talk))["start"].tolist()


def test_labels_and_thresholds(talk, detect):
    assert set(table(detect(talk, "--labels", "Filler"))["label"]) == {"filler"}
    assert len(table(detect(talk, "--threshold", "0.0001"))) > len(table(detect(talk)))
    assert (table(detect(talk, "--threshold", "0.999"))["score"] >= 0.999).all()
    only_filler_moved = json.loads(detect(talk, "--threshold", "0.0001,filler=1", "-f", "json"))
    assert only_filler_moved != json.loads(detect(talk, "--threshold", "0.0001", "-f", "json"))
    assert "no label 'cough'" in detect(talk, "--labels", "cough", status=1)
    assert "probability" in detect(talk, "--threshold", "50", status=1)


def test_a_label_may_hold_a_comma(talk, detect):
    model = nonlex.load(MODEL)
    filler = model.select("filler").heads[0]
    replace(model, heads=(filler, replace(filler, label="uh, um"))).save("m.nonlex")
    for given, wanted in (("Uh, um", {"uh, um"}), ("filler,filler", {"filler"})):
        assert set(table(detect(talk, "-m", "m.nonlex", "--labels", given))["label"]) == wanted


def test_python_writes_what_the_command_writes(talk, detect):
    events = nonlex.detect(talk, model=MODEL)
    text = nonlex.write_annotations([nonlex.Annotation("talk", events)], "csv")
    assert text == detect(talk)


def test_the_same_speech_gives_the_same_events_in_every_form(shared, tmp_path):
    recordings = read_corpus(shared / "corpora/parlaspeech-hr", probe_audio=False).recordings
    busiest = sorted(recordings, key=lambda r: -len(r.events))[:12]
    speech = np.concatenate([soundfile.read(r.path)[0] for r in busiest])
    detector = nonlex.load().select("filler")
    clean = detector.detect(speech, 16_000)
    assert len(clean) >= 30
    forms = {
        "quiet.flac": (speech / 30, 16_000, 0),
        "one_side.wav": (np.column_stack([0 * speech, speech]), 16_000, 0),
        "late.wav": (np.concatenate([np.zeros(40_000), speech]), 16_000, 2.5),
        "cd.mp3": (soxr.resample(speech, 16_000, 44_100), 44_100, 0),
    }
    for name, (samples, rate, delay_s) in forms.items():
        soundfile.write(tmp_path / name, samples, rate)
        found = [
            nonlex.Event(e.start - delay_s, e.end - delay_s, e.label)
            for e in detector.detect(tmp_path / name)
        ]
        assert count_events(clean, found, "filler", "collar").f1 >= 0.9, name
