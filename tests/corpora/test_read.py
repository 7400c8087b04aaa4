import csv
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from nonlex.annotations.events import Annotation, Event
from nonlex.annotations.formats import FORMATS, annotation_bytes
from nonlex.corpora.corpus import CorpusOptions, Recording
from nonlex.corpora.read import inspect_corpus, read_corpus
from nonlex.errors import NonlexError

RECORDINGS = (
    "recording,path,speaker,partition\nNA,audio/b.wav,Bo,dev\n001,audio/é a.wav,Ana,train\n"
)
EVENTS = "recording,start,end,label\n001,1,1.5,filler\n001,0.2,0.4,ignore\nNA,0,1,cough\n"
UH = [Event(0.5, 1.0, "filler")]


def audio(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.zeros(16000, "i2"), 8000)


def annotate(path, events, name="textgrid"):
    path.parent.mkdir(parents=True, exist_ok=True)
    data = annotation_bytes([Annotation(path.name, events, 2)], name)
    path.with_name(path.name + FORMATS[name].suffix).write_bytes(data)


def tables(folder, recordings=RECORDINGS, events=EVENTS):
    audio(folder / "audio/é a.wav")
    audio(folder / "audio/b.wav")
    (folder / "recordings.csv").write_text(recordings, encoding="utf-8")
    (folder / "events.csv").write_text(events, encoding="utf-8")
    return folder


@pytest.mark.parametrize(
    ("recordings", "events"),
    [
        (RECORDINGS, EVENTS),
        (RECORDINGS.replace("audio/", ".\\Audio\\"), EVENTS),
        (RECORDINGS.replace("audio/", "D:\\work\\corpus\\audio\\"), EVENTS),
        (RECORDINGS.replace("é", "e\u0301"), EVENTS),
        (RECORDINGS.replace("dev", "Validation"), EVENTS.upper().replace("NA,", "na.wav,")),
    ],
)
def test_the_two_tables_are_read(tmp_path, monkeypatch, recordings, events):
    monkeypatch.chdir(tables(tmp_path, recordings, events))
    corpus = read_corpus(".")
    first = (Event(0.2, 0.4, "ignore"), Event(1, 1.5, "filler"))
    assert corpus.recordings == (
        Recording("001", tmp_path / "audio/é a.wav", first, "Ana", partition="train"),
        Recording("NA", tmp_path / "audio/b.wav", (Event(0, 1, "cough"),), "Bo", partition="dev"),
    )
    assert (corpus.name, corpus.labels) == (tmp_path.name, ("cough", "filler"))
    assert not corpus.synthetic


@pytest.mark.parametrize(
    ("recordings", "events", "message"),
    [
        (RECORDINGS + "001,audio/b.wav,Bo,dev", EVENTS, "recordings.csv, row 4: '001' is on an"),
        (RECORDINGS + "c,c.wav,Bo,dev", EVENTS, "recordings.csv, row 4: there is no file c.wav"),
        (RECORDINGS.replace("Bo", "ANA"), EVENTS, "row 3: speaker 'ANA' is in both dev and train"),
        (RECORDINGS + "c,audio/b.wav,Cy,test", EVENTS, "row 4: audio .* is in both dev and test"),
        (RECORDINGS.replace("dev", ""), EVENTS, "row 2: the partition is ''"),
        ("recording,path,channel\n001,audio/b.wav,1\nNA,audio/b.wav,0", EVENTS, "no channel 1"),
        (RECORDINGS, EVENTS + "1,0,1,filler", "events.csv, row 5: .* no recording '1'"),
        (RECORDINGS, EVENTS + "NA,500,900,filler", "events.csv, row 5: .*milliseconds"),
        (RECORDINGS, EVENTS + "NA,1,3,filler", "row 5: .* after the end of 'NA' at 2.00 s"),
        (RECORDINGS, EVENTS + "NA,1,0.5,filler", "row 5: the end, 0.5, is before"),
        (RECORDINGS, "start,end,label\n0,1,filler", "row 2: no recording is named"),
        (RECORDINGS, EVENTS + "".join(f"NA,0,1,w{i}\n" for i in range(60)), "transcript"),
    ],
)
def test_each_mistake_is_one_problem(tmp_path, recordings, events, message):
    assert len(inspect_corpus(tables(tmp_path, recordings, events)).problems) == 1
    with pytest.raises(NonlexError, match=message):
        read_corpus(tmp_path)


def test_planning_opens_no_audio_and_imports_nothing_heavy(tmp_path):
    (tables(tmp_path) / "audio/b.wav").write_text("not audio")
    script = (
        "import sys; from nonlex.corpora.read import read_corpus;"
        "read_corpus(sys.argv[1], probe_audio=False);"
        "print(*{'numpy', 'pandas', 'soundfile'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path]).split() == []
    with pytest.raises(NonlexError, match=r"b\.wav"):
        read_corpus(tmp_path)


@pytest.mark.parametrize("name", FORMATS)
def test_a_folder_of_audio_and_annotation_files_is_a_corpus(tmp_path, name):
    for stem, events in (("a {b}.1", UH), ("none", [])):
        audio(tmp_path / f"{stem}.wav")
        annotate(tmp_path / stem, events, name)
    audio(tmp_path / "unheard.wav")
    (tmp_path / "README.txt").write_text("Recorded in spring.")
    corpus = read_corpus(tmp_path)
    assert [(r.name, list(r.events)) for r in corpus.recordings] == [("a {b}.1", UH), ("none", [])]
    assert corpus.notes == ("Left out, as no annotation file has its name: unheard.wav.",)


@pytest.mark.parametrize(("sound", "labels"), [(".", "."), ("wav", "grids")])
def test_equal_names_are_told_apart_by_their_folders(tmp_path, sound, labels):
    for speaker, events in (("ana", UH), ("bo", [])):
        audio(tmp_path / sound / speaker / "1.wav")
        annotate(tmp_path / labels / speaker / "1", events)
    corpus = read_corpus(tmp_path, CorpusOptions(speaker_from="folder"))
    assert [(r.speaker, list(r.events)) for r in corpus.recordings] == [("ana", UH), ("bo", [])]


def test_two_annotation_files_for_one_recording_are_refused(tmp_path):
    audio(tmp_path / "a.wav")
    annotate(tmp_path / "a", UH)
    (tmp_path / "a.txt").write_text("a transcript")
    assert list(read_corpus(tmp_path).recordings[0].events) == UH
    annotate(tmp_path / "a", UH, "elan")
    with pytest.raises(NonlexError, match="annotate one recording"):
        read_corpus(tmp_path)


def test_a_wav_file_stands_for_the_video_beside_it(tmp_path):
    audio(tmp_path / "a.wav")
    (tmp_path / "a.mp4").touch()
    annotate(tmp_path / "a", UH, "elan")
    corpus = read_corpus(tmp_path)
    assert [recording.path.name for recording in corpus.recordings] == ["a.wav"]
    assert "a.mp4" in corpus.notes[0]


@pytest.fixture
def transcribed(tmp_path):
    audio(tmp_path / "s07_talk.wav")
    (tmp_path / "s07_talk.tsv").write_text(
        "tier\tstart\tend\ttext\nAna\t0\t0.2\tUm,\nAna\t0.2\t0.5\tso\nAna\t1\t1.2\tlaughter\n"
        "Ana\t1.5\t1.5\tuh\nnotes\t0\t2\tuh\n"
    )
    return tmp_path


def test_tiers_and_spellings_are_applied_and_the_rest_is_reported(transcribed):
    corpus = read_corpus(transcribed, CorpusOptions(["ana"], ["filler=uh, um"]))
    assert corpus.recordings[0].events == (Event(0, 0.2, "filler"), Event(1, 1.2, "laughter"))
    assert [note.partition(": ")[2] for note in corpus.notes] == [
        "'so' (1).",
        "'notes' (1).",
        "1.",
    ]


def test_listed_labels_count_as_annotated_even_with_no_event(transcribed):
    corpus = read_corpus(transcribed, CorpusOptions(labels=["So", "cough"]))
    assert corpus.labels == ("so", "cough")
    assert corpus.recordings[0].events == (Event(0.2, 0.5, "so"),)


@pytest.mark.parametrize(
    ("source", "speaker"), [(None, None), ("prefix", "s07"), (r"s(\d+)", "07"), ("tier", "Ana")]
)
def test_speakers_come_from_where_the_user_says(transcribed, source, speaker):
    options = CorpusOptions(tiers=["Ana"], speaker_from=source)
    assert read_corpus(transcribed, options).recordings[0].speaker == speaker


def test_speakers_come_from_another_column_or_an_elan_participant(tmp_path, shared):
    tables(tmp_path / "a", RECORDINGS.replace("speaker", "Talker Name"))
    corpus = read_corpus(tmp_path / "a", CorpusOptions(speaker_from="column:talker name"))
    assert [recording.speaker for recording in corpus.recordings] == ["Ana", "Bo"]
    audio(tmp_path / "b/speach_test.wav")
    shutil.copy(shared / "annotation-samples/speach_test.eaf", tmp_path / "b")
    options = CorpusOptions(["Person1 (Utterance)"], speaker_from="participant")
    assert read_corpus(tmp_path / "b", options, probe_audio=False).recordings[0].speaker == "P001"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (CorpusOptions(tiers=["Ana", "wrods"]), "No file has a tier 'wrods'"),
        (CorpusOptions(spellings=["uh,um"]), "Write filler="),
        (CorpusOptions(spellings=["filler=mm", "confirmation=mm"]), "spells both"),
        (CorpusOptions(speaker_from="filename"), "Cannot take speakers"),
        (CorpusOptions(speaker_from="tier"), "several speakers"),
        (CorpusOptions(speaker_from="x(y)"), "no speaker"),
    ],
)
def test_options_that_cannot_be_meant_are_refused(transcribed, options, message):
    with pytest.raises(NonlexError, match=message):
        read_corpus(transcribed, options)


def test_the_annotator_s_elan_files_give_the_published_events(shared, tmp_path):
    source = shared / "corpora/parlaspeech-hr"
    for name in ("audio", "elan"):
        (tmp_path / name).symlink_to(source / name)
    corpus = read_corpus(tmp_path, CorpusOptions(spellings=["filler=eee"]))
    found = {(r.name, e.start, e.end, e.label) for r in corpus.recordings for e in r.events}
    names = {recording.name for recording in corpus.recordings}
    with (source / "events.csv").open() as file:
        rows = [row for row in csv.reader(file) if row[0] in names]
    assert (len(names), len(rows)) == (40, 32)
    assert found == {(name, float(start), float(end), label) for name, start, end, label in rows}


@pytest.mark.parametrize("found", ["textgrid", "csv", "json", "vtt", "parquet"])
@pytest.mark.parametrize("own", ["0.5\t1\tfiller\n", "0.5\t1\tfilled pause\n", ""])
def test_a_detector_s_file_never_outranks_the_user_s(tmp_path, found, own):
    audio(tmp_path / "a.wav")
    (tmp_path / "a.txt").write_text(own)
    annotate(tmp_path / "a", UH, found)
    with pytest.raises(NonlexError, match="annotate one recording"):
        read_corpus(tmp_path)


def test_nor_does_a_detector_s_table(tmp_path):
    audio(tmp_path / "a.wav")
    annotate(tmp_path / "a", UH)
    (tmp_path / "events.csv").write_text("recording,start,end,label,score\na,0,1,filler,0.9")
    with pytest.raises(NonlexError, match=r"events\.csv and .*a\.TextGrid annotate one"):
        read_corpus(tmp_path)


def test_transcripts_may_lie_beside_the_labels(tmp_path):
    audio(tmp_path / "a.wav")
    annotate(tmp_path / "a", UH, "audacity")
    (tmp_path / "a.json").write_text('{"segments": [{"start": 0, "end": 1, "text": "Hello."}]}')
    annotate(tmp_path / "a", [Event(0, 1, "Hello there.")], "vtt")
    (tmp_path / "a.tsv").write_text("start\tend\ttext\n0\t1000\tHello there, all of you.\n")
    corpus = read_corpus(tmp_path)
    assert list(corpus.recordings[0].events) == UH
    assert corpus.notes == ("Left out, as a transcript or other text: a.json, a.tsv, a.vtt.",)


def test_names_that_are_not_utf_8_stay_apart(tmp_path):
    for name, events in ((b"caf\xe9", UH), (b"caf\xe8", [])):
        audio(tmp_path / "a.wav")
        (tmp_path / "a.wav").rename(tmp_path / os.fsdecode(name + b".wav"))
        annotate(tmp_path / os.fsdecode(name), events)
    found = [(r.name, list(r.events)) for r in read_corpus(tmp_path).recordings]
    assert found == [("caf%E8", []), ("caf%E9", UH)]


def test_aligned_words_give_way_to_labels_but_not_to_a_detector_s_scores(tmp_path):
    audio(tmp_path / "a.wav")
    rows = "".join(f"{n / 20},{n / 20 + 0.05},word{n}\n" for n in range(30))
    (tmp_path / "a.csv").write_text("start,end,text\n" + rows)
    annotate(tmp_path / "a", UH, "json")
    assert list(read_corpus(tmp_path).recordings[0].events) == UH
    annotate(tmp_path / "a", [Event(0.5, 1, "filler", 0.9)], "json")
    with pytest.raises(NonlexError, match="annotate one recording"):
        read_corpus(tmp_path)
