import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import nonlex
from nonlex.cli.main import main
from nonlex.detection import scan as scanning
from nonlex.detection.batch import Batch
from nonlex.detection.scan import Scan, balanced, estimated_seconds

MODEL = Path(__file__).parents[1] / "models/format1/gmm.nonlex"
ARCHIVE = Path("my archive")


@pytest.fixture
def archive(tmp_path, small_corpus, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ARCHIVE.mkdir()
    for source in sorted(small_corpus.glob("audio/*"))[:3]:
        shutil.copy(source, ARCHIVE)
    soundfile.write(ARCHIVE / "quiet.wav", np.zeros(8000), 16_000)
    (ARCHIVE / "bad.wav").write_text("no sound")


@pytest.fixture
def heard(monkeypatch):
    """The files that shards listen to, which they do in this process."""
    paths, run = [], Batch.run

    def noting(self, names, processes):
        paths.extend(path.name for path in names)
        return run(self, names)

    monkeypatch.setattr(Batch, "run", noting)
    return paths


def planned(detector=None):
    scan, batch = Scan.new(Path("out")), Batch(detector or nonlex.load(MODEL))
    scan.check(ARCHIVE, force=False)
    return scan, batch, scan.plan(ARCHIVE, None, batch, {"provenance": {}, "force": False}, 1)


def finished():
    scan, batch, work = planned()
    if work.shards:
        scan.detect("0", batch)
    scan.publish(*scan.gather(), b"stats")
    return pd.read_parquet("out/events.parquet")


@given(st.lists(st.floats(0.1, 1000), max_size=60), st.integers(1, 8))
def test_shards_hold_each_file_once_and_differ_by_at_most_one_file(costs, count):
    shards = balanced(costs, count)
    assert sorted(i for shard in shards for i in shard) == list(range(len(costs)))
    loads = [sum(costs[i] for i in shard) for shard in shards] or [0]
    assert max(loads) - min(loads) <= max(costs, default=0) + 1e-6


def test_durations_come_from_sizes_once_time_has_run_out(tmp_path, monkeypatch):
    paths = [tmp_path / f"{name}.wav" for name in ("a/1", "a/2", "b/1", "b/2")]
    for path, seconds, rate in zip(paths, (1, 2, 3, 4), (48_000, 48_000, 8000, 8000), strict=True):
        path.parent.mkdir(exist_ok=True)
        soundfile.write(path, np.zeros(seconds * rate), rate)
    monkeypatch.setattr(scanning.time, "monotonic", iter([0, 1, 2, 1e9]).__next__)
    seconds = estimated_seconds(paths)
    monkeypatch.undo()
    assert seconds == pytest.approx([1, 2, 3, 4], rel=0.01) and seconds != [1, 2, 3, 4]


def test_adding_a_file_redoes_only_that_file(archive, heard):
    before = finished()
    heard.clear()
    assert finished().equals(before) and not heard
    shutil.copy(ARCHIVE / "voice00_0000.wav", ARCHIVE / "new.wav")
    (ARCHIVE / "voice00_0000.wav").unlink()
    after = finished()
    assert heard == ["new.wav"] and len(after) == len(before)
    assert "voice00_0000" not in set(after["recording"])
    assert planned(nonlex.load(MODEL).select(threshold=0.6))[2].waiting == 5


def test_a_shard_that_is_started_again_keeps_what_it_had_done(archive, heard, monkeypatch):
    scan, batch, _ = planned()
    run = Batch.run

    def dying(*arguments, **options):
        yield from list(run(*arguments, **options))[:3]
        raise SystemExit

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Batch, "run", dying)
        scan.detect("0", batch)
    last = heard[3:]
    heard.clear()
    scan.detect("0", batch)
    assert heard == last and len(scan.gather()[1]) == 5


def test_an_edited_table_and_another_archives_results_are_kept(archive, heard):
    finished()
    with pytest.raises(nonlex.NonlexError, match="holds the results of"):
        Scan.new(Path("out")).check(Path(), force=False)
    Path("out/stats.csv").write_text("edited")
    with pytest.raises(nonlex.NonlexError, match="changes"):
        finished()
    assert Path("out/stats.csv").read_text() == "edited"


def test_the_command_gives_what_detect_and_stats_give(archive, need_module, capsys):
    options = [str(ARCHIVE), "-m", str(MODEL)]
    command = [sys.executable, "-m", "nonlex", "scan", *options, "-o", "my out", "--shards", "2"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "4 recordings" in done.stderr and "bad.wav" in done.stderr
    main(["detect", *options, "-o", "direct.parquet"])
    events = pd.read_parquet("my out/events.parquet")
    assert len(events) and events.equals(pd.read_parquet("direct.parquet"))
    for source in (options, ["my out"]):
        capsys.readouterr()
        main(["stats", *source])
        assert capsys.readouterr().out == Path("my out/stats.csv").read_text()
    query = """SELECT recording, status, count(start) FROM 'my out/_manifest.jsonl'
               LEFT JOIN 'my out/events.parquet' USING (recording) GROUP BY ALL
               ORDER BY 1 LIMIT 2"""
    assert need_module("duckdb").sql(query).fetchall() == [
        ("bad", "failed", 0),
        ("quiet", "done", 0),
    ]
