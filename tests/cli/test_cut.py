import csv
import subprocess

import numpy as np
import pysubs2
import pytest
import soundfile

from nonlex.cli.main import main

SRT = (
    "1\n00:00:00,200 --> 00:00:00,900\nSo <i>at 12:30</i>\n\n"
    "2\n00:00:01,300 --> 00:00:01,500\num\n\n"
    "3\n00:00:03,000 --> 00:00:05,000\n1984\n"
)


@pytest.fixture(autouse=True)
def talk(tmp_path, monkeypatch):
    """A host who sounds in every odd second, and a guest who overlaps the second of them."""
    monkeypatch.chdir(tmp_path)
    time_s, rng = np.arange(6 * 16_000) / 16_000, np.random.default_rng(0)
    sounding = np.array([time_s % 2 > 1, (time_s > 2.9) & (time_s < 4.1)]).T
    samples = rng.normal(size=sounding.shape) * (0.001 + 0.1 * sounding)
    soundfile.write("call.wav", samples, 16_000)
    for name, column in zip(("host", "guest"), samples.T, strict=True):
        soundfile.write(f"{name}.wav", column, 16_000)
    rows = "host,1.2,1.6,filler\nhost,3.2,3.6,filler\nhost,5.2,5.6,laughter\n"
    (tmp_path / "events.csv").write_text("recording,start,end,label\n" + rows)
    (tmp_path / "call.csv").write_text(
        "recording,start,end,label,channel\n" + rows.replace("host", "call").replace("\n", ",0\n")
    )


def cut(command):
    events = [] if "--events" in command else ["--events", "events.csv"]
    return main(["cut", *command.split(), *events, "--exact"])


def test_it_cuts_fillers_only_and_reports_them(tmp_path, capsys):
    assert cut("host.wav -o clean.wav --edits edits.csv") == 0
    assert capsys.readouterr().out == "Cut 2 fillers.\nWrote clean.wav, 0.8 s shorter.\n"
    assert soundfile.info("clean.wav").duration == pytest.approx(5.2)
    rows = csv.DictReader((tmp_path / "edits.csv").read_text().splitlines())
    assert [
        [row[key] for key in ("action", "start", "end", "new_start", "new_end")] for row in rows
    ] == [
        ["cut", "1.2", "1.6", "1.2", "1.2"],
        ["cut", "3.2", "3.6", "2.8", "2.8"],
    ]
    assert cut("host.wav -o clean.wav --force --labels laughter,filler --mute") == 0
    assert capsys.readouterr().out == "Muted 2 fillers, 1 laugh.\nWrote clean.wav.\n"


@pytest.mark.parametrize("way", ["files", "channels", "tracks"])
def test_a_filler_under_another_talker_is_muted_on_its_own_microphone(way, need_program, capsys):
    before = soundfile.read("call.wav")[0]
    if way == "files":
        assert cut("host.wav guest.wav --together -o clean/") == 0
        after = np.array([soundfile.read(f"clean/{name}.wav")[0] for name in ("host", "guest")]).T
    elif way == "channels":
        assert cut("call.wav --events call.csv -o clean.wav") == 0
        after = soundfile.read("clean.wav")[0]
    else:
        ffmpeg = f"{need_program('ffmpeg')} -v error"
        subprocess.run(f"{ffmpeg} -i host.wav -i guest.wav -map 0 -map 1 -c copy call.mka".split())
        assert cut("call.mka --events call.csv -o clean.mka") == 0
        subprocess.run(f"{ffmpeg} -i clean.mka -filter_complex amerge both.wav".split())
        after = soundfile.read("both.wav")[0]
    assert capsys.readouterr().out.startswith("Cut 1 filler.\nMuted 1 filler.\n")
    assert np.array_equal(after[20_000:, 1], before[26_400:, 1])
    assert after[45_000:51_000, 0].std() == pytest.approx(0.001, rel=0.2)
    assert np.array_equal(after[52_000:, 0], before[58_400:, 0])


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "en.srt",
            SRT,
            "1\n00:00:00,200 --> 00:00:00,900\nSo <i>at 12:30</i>\n\n"
            "2\n00:00:02,600 --> 00:00:04,200\n1984\n",
        ),
        (
            "vtt",
            "WEBVTT\n\nNOTE x\n\nid\n00:02.000 --> 00:05.000 line:0\n<v Ana>a <00:04.000>b\n",
            "WEBVTT\n\nNOTE x\n\nid\n00:00:01.600 --> 00:00:04.200 line:0\n"
            "<v Ana>a <00:00:03.200>b\n",
        ),
    ],
)
def test_subtitles_change_only_in_their_times(tmp_path, name, text, expected):
    (tmp_path / f"host.{name}").write_text(text)
    assert cut(f"host.wav -o clean.wav --subtitles host.{name}") == 0
    assert (tmp_path / f"clean.{name}").read_text().strip() == expected.strip()


def test_ass_subtitles_keep_their_markup(tmp_path):
    pysubs2.SSAFile.from_string(SRT).save("host.ass")
    assert cut("host.wav -o clean.wav --subtitles host.ass") == 0
    assert [(line.start, line.end, line.text) for line in pysubs2.load("clean.ass")] == [
        (200, 900, r"So {\i1}at 12:30{\i0}"),
        (2600, 4200, "1984"),
    ]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("host.wav -o host.wav --force", "one of the inputs"),
        ("host.wav -o clean.wav --edits events.csv --force", "one of the inputs"),
        ("host.wav -o host.mp3 --subtitles host.srt --force", "one of the inputs"),
        ("host.wav -o guest.wav", "exists already"),
        ("host.wav -o clean.wav --edits clean.wav", "written twice"),
        ("host.wav -o clean.txt", "names no format"),
        ("host.wav guest.wav -o clean.wav", "holds one recording"),
        ("host.wav -o clean.wav --markers", "for timelines"),
        ("host.wav -o clean.edl --frame-rate 17", "one of 23.976"),
        ("host.wav -o clean.wav --subtitles bad.srt", "bad.srt, line 6"),
        ("host.wav -o clean.wav --subtitles events.csv", "names no subtitles"),
        ("host.srt -o clean.wav", "not audio"),
        ("none.wav -o clean.wav", "none.wav"),
    ],
)
def test_a_mistake_is_named_and_changes_no_file(tmp_path, capsys, command, message):
    (tmp_path / "host.srt").write_text(SRT)
    (tmp_path / "bad.srt").write_text(SRT.replace("01,500", "O1,500"))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert cut(command) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
