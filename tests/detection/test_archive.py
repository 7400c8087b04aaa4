import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import nonlex
from nonlex.cli.main import main
from nonlex.detection import archive
from nonlex.detection.archive import own_paths, unique_names
from nonlex.detection.batch import Batch, all_events

MODEL = Path(__file__).parents[1] / "models/format1/gmm.nonlex"


@pytest.fixture
def folder(tmp_path, small_corpus, monkeypatch):
    """Two recordings with one name, and a silent one."""
    monkeypatch.chdir(tmp_path)
    Path("in/a").mkdir(parents=True)
    Path("in/b").mkdir()
    for name, source in zip(
        ("a/talk", "b/talk"), sorted(small_corpus.glob("audio/*")), strict=False
    ):
        shutil.copy(source, f"in/{name}.wav")
    soundfile.write("in/quiet.wav", np.zeros(8000), 16_000)
    return Path("in")


@pytest.fixture
def detect(monkeypatch):
    """Runs the command, and returns the names of the recordings that it listened to."""
    heard, run = [], Batch.run

    def noting(self, names, **options):
        heard.extend(names.values())
        return run(self, names, **options)

    monkeypatch.setattr(Batch, "run", noting)

    def call(*arguments, status=0):
        heard.clear()
        assert main(["detect", "-m", str(MODEL), "-o", "out/", *map(str, arguments)]) == status
        return sorted(heard)

    return call


def manifest():
    return pd.read_json("out/_manifest.jsonl", lines=True).set_index("recording")


def test_the_same_command_does_only_what_is_missing_or_changed(folder, detect):
    assert detect(folder) == ["a/talk", "b/talk", "quiet"]
    assert detect(folder) == []
    Path("out/quiet.csv").unlink()
    shutil.copy("in/b/talk.wav", "in/a/talk.wav")
    os.utime("in/a/talk.wav", (0, 0))
    shutil.copy("in/b/talk.wav", "in/talk.wav")
    assert detect(folder) == ["a/talk", "quiet", "talk"]
    assert pd.read_csv("out/a/talk.csv")["end"].equals(pd.read_csv("out/b/talk.csv")["end"])
    assert len(detect(folder, "-f", "json")) == 4
    assert detect(folder) == []
    for option in (("--threshold", "0.6"), ("--labels", "filler"), ("--channels", "each")):
        assert len(detect(folder, *option)) == 4
    assert len(manifest()) == 4


def test_the_manifest_tells_no_events_from_a_failure(folder, detect):
    Path("in/bad.wav").write_text("no sound")
    detect(folder, "-f", "parquet", status=1)
    rows = manifest()
    assert rows.loc["quiet", ["status", "events", "duration_s"]].tolist() == ["done", 0, 0.5]
    assert rows.loc["bad", "status"] == "failed" and "bad.wav" in rows.loc["bad", "cause"]
    assert rows.loc["quiet", "provenance"]["checksum"] == nonlex.load(MODEL).checksum
    assert len(pd.read_parquet("out")) == rows["events"].sum() > 0
    shutil.copy("in/quiet.wav", "in/bad.wav")
    assert detect(folder, "-f", "parquet") == ["bad"]


def test_results_that_were_edited_or_are_not_ours_stay(folder, detect, capsys):
    Path("out").mkdir()
    Path("out/quiet.csv").write_text("mine")
    assert detect(folder, status=1) == ["a/talk", "b/talk"]
    Path("out/a/talk.csv").write_text("edited")
    assert detect(folder, "--threshold", "0.6", status=1) == ["b/talk"]
    assert "has been edited" in capsys.readouterr().err
    assert [Path(f"out/{n}.csv").read_text() for n in ("quiet", "a/talk")] == ["mine", "edited"]
    assert len(detect(folder, "--force")) == 3
    assert Path("out/a/talk.csv").read_text().startswith("recording")


@pytest.mark.parametrize("before", [False, True])
@pytest.mark.parametrize("step", range(1, 6))
def test_a_run_that_dies_at_any_write_is_resumed(folder, detect, monkeypatch, step, before):
    if before:
        detect(folder, "--threshold", "0.9999")
    steps = iter(range(1, 100))

    def dying(function):
        def call(*arguments, **options):
            if next(steps) == step:
                raise KeyboardInterrupt
            return function(*arguments, **options)

        return call

    with monkeypatch.context() as patch:
        patch.setattr(archive, "atomic", dying(archive.atomic))
        patch.setattr(archive.ResultFolder, "_append", dying(archive.ResultFolder._append))
        patch.setattr(archive.ResultFolder, "close", lambda self: None)
        detect(folder, status=130)
    Path("out").mkdir(exist_ok=True)
    with Path("out/_manifest.jsonl").open("a") as file:
        file.write('{"recording": "cut sh')
    detect(folder)
    assert manifest()["status"].tolist() == ["done"] * 3
    for name in ("a/talk", "b/talk"):
        expected = nonlex.detect(f"in/{name}.wav", model=MODEL)
        assert nonlex.read_annotations(f"out/{name}.csv")[0].events == expected


def test_a_results_path_depends_on_no_other_file(folder, detect):
    Path("list.txt").write_text('\ufeff"b/talk.wav"\r\n\r\n', newline="")
    assert detect(folder, "--list", "list.txt") == ["b/talk"]
    assert detect(folder) == ["a/talk", "quiet"]
    soundfile.write("in/a/talk.flac", np.zeros(800), 16_000)
    assert detect(folder) == ["a/talk.flac"]
    assert detect(folder) == []


def test_a_moved_archive_is_known_and_another_with_the_same_names_is_kept_apart(folder, detect):
    detect(folder)
    folder.rename("moved")
    assert detect("moved") == []
    shutil.copytree("moved/a", "other/a")
    assert detect("other") == ["a/talk.wav"]


def test_a_list_names_files_from_here_or_from_its_own_folder(folder):
    Path("in/beside.txt").write_text("a/talk.wav\nb\\talk.wav\n")
    Path("in/here.txt").write_text(f"./in/a/talk.wav\n{Path('in/b').absolute()}\nin/a/talk.wav")
    assert list(own_paths([], Path("in/beside.txt")).values()) == ["a/talk.wav", "b/talk.wav"]
    assert list(own_paths([], Path("in/here.txt")).values()) == ["in/a/talk.wav", "in/b/talk.wav"]
    assert list(own_paths([folder], Path("in/here.txt")).values()) == ["a/talk.wav", "b/talk.wav"]


parts = st.lists(st.sampled_from(["x", "X", "y", "x.wav"]), min_size=2, max_size=3)


@given(st.lists(st.tuples(parts, st.sampled_from([".wav", ".mp3"])), max_size=12))
def test_names_never_clash(files):
    own = {Path("/".join(p) + suffix): "/".join(p[1:]) + suffix for p, suffix in files}
    names = unique_names(own, taken=["y"])
    assert len({name.casefold() for name in names.values()} - {"y"}) == len(own)


class Crashing:
    """Stands in for a decoder that takes its process down on one file."""

    def __reduce__(self):
        source = "lambda name, channel: __import__('os')._exit(9) if name == 'crash' else "
        return eval, (source + "__import__('contextlib').nullcontext()",)


def test_processes_give_the_same_results_and_a_crash_fails_one_file(folder):
    names = {Path("in/a/talk.wav"): "a", Path("in/quiet.wav"): "crash"}
    detector = nonlex.load(MODEL)
    good, bad = Batch(detector, open_sink=Crashing()).run(names, processes=True)
    assert good == next(Batch(detector).run(names))
    assert "died" in bad.error


def test_events_from_a_file_take_the_place_of_detection(folder):
    paths, listed = [Path("in/quiet.wav")], Path("listed.json")
    listed.write_text(json.dumps([{"start": 0.1, "end": 0.3, "label": "filler"}]))
    (found,) = all_events(paths, listed)
    assert (found.events, found.duration_s) == ([nonlex.Event(0.1, 0.3, "filler")], 0.5)
    listed.write_text(json.dumps([{"start": 100, "end": 300, "label": "filler"}]))
    with pytest.raises(nonlex.NonlexError, match="in seconds"):
        all_events(paths, listed)
