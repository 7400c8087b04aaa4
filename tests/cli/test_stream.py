import json
import os
import re
import signal
import subprocess
import sys
import time
from dataclasses import replace
from subprocess import PIPE

import numpy as np
import pytest
import soundfile

from nonlex.audio import feed
from nonlex.cli.main import main
from nonlex.cli.stream_view import level_line
from nonlex.detection.detector import Detector
from nonlex.detection.head import Calibration, Head, Smoothing
from nonlex.detection.rules import EventRules
from nonlex.models.linear import Linear

# The second burst lasts to the end of the audio, so its event is pending until the stream closes.
BURSTS_S = [(0.5, 1.0), (1.5, 2.0)]
ODD_LABEL = "[red]\x1b[2J"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs ALSA")


@pytest.fixture(scope="module")
def detector():
    """Both labels mean that the first cepstral coefficient is that of a burst, not of hiss."""
    loud = Linear(np.eye(13, dtype=np.float32)[0], 55.0)
    head = Head("burst", loud, Smoothing(), Calibration(0.05), EventRules(min_duration_on=0.1))
    return Detector("mfcc13", (head, replace(head, label=ODD_LABEL)))


@pytest.fixture(scope="module")
def model(detector, tmp_path_factory):
    detector.save(path := tmp_path_factory.mktemp("model") / "bursts.nonlex")
    return ["stream", "--model", str(path)]


@pytest.fixture
def command(model):
    return [*model, "--labels", "burst"]


@pytest.fixture
def start():
    """Starts a process, and ends it with the test."""
    processes = []

    def run(*args, **options):
        pipes = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE, "bufsize": 0}
        processes.append(subprocess.Popen(args, **pipes | options))
        return processes[-1]

    yield run
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def nonlex(start, command, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    return lambda *args: start(sys.executable, "-m", "nonlex", *command, *args)


@pytest.fixture
def wav(tmp_path):
    soundfile.write(path := tmp_path / "bursts.wav", bursts(44_100), 44_100)
    return path


def bursts(rate_hz):
    gain = np.repeat([30, 6000, 30, 6000], rate_hz // 2)
    return (gain * np.random.default_rng(0).normal(size=len(gain))).astype("<i2")


def spans(lines):
    return np.array([(e["start"], e["end"]) for e in map(json.loads, lines.splitlines())])


def near(lines, expected=BURSTS_S):
    np.testing.assert_allclose(spans(lines), expected, atol=0.021)


def test_a_file_gives_the_events_of_detect_as_json_lines(command, detector, wav, capsys):
    assert main([*command, "--input", str(wav)]) == 0
    near(out := capsys.readouterr().out)
    assert list(map(json.loads, out.splitlines())) == [
        {"start": e.start, "end": e.end, "label": "burst", "score": pytest.approx(e.score, 0.002)}
        for e in detector.select(["burst"]).detect(wav)
    ]


def test_with_onsets_each_line_says_its_type(command, wav, capsys):
    assert main([*command, "--input", str(wav)]) == 0
    events = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert main([*command, "--input", str(wav), "--onsets"]) == 0
    lines = list(map(json.loads, capsys.readouterr().out.splitlines()))
    assert lines[0::2] == [{"type": "onset", "start": e["start"], "label": "burst"} for e in events]
    assert lines[1::2] == [{"type": "event", **event} for event in events] != []


def test_one_sound_track_of_a_file(command, wav, tmp_path, capsys, need_program):
    path, silence = tmp_path / "two.mka", ["-f", "lavfi", "-i", "anullsrc=d=2"]
    maps = ["-map", "0", "-map", "1", "-c:a", "flac"]
    subprocess.run([need_program("ffmpeg"), *silence, "-i", wav, *maps, path], check=True)
    assert main([*command, "--input", str(path), "--track", "0"]) == 0
    assert capsys.readouterr().out == ""
    assert main([*command, "--input", str(path), "--track", "1"]) == 0
    near(capsys.readouterr().out)


def test_a_threshold_that_no_event_reaches(command, wav, capsys):
    assert main([*command, "--input", str(wav), "--threshold", "0.999"]) == 0
    assert capsys.readouterr().out == ""


def test_realtime_waits_until_each_piece_would_have_been_heard(command, wav, capsys, monkeypatch):
    waits = []
    monkeypatch.setattr(feed, "time", type("Clock", (), {"monotonic": lambda: 5 + sum(waits)}))
    feed.time.sleep = waits.append
    assert main([*command, "--input", str(wav), "--realtime"]) == 0
    assert waits == pytest.approx([0.02] * 100)
    near(capsys.readouterr().out)


def test_one_channel_of_raw_floats(command, tmp_path, capsys):
    samples = np.column_stack([bursts(8000)[::-1], bursts(8000)]) / 32768
    samples.astype("<f4").tofile(path := tmp_path / "stereo.raw")
    layout = ["--rate", "8000", "--sample-format", "f32le", "--channels", "2", "--channel", "1"]
    assert main([*command, "--input", str(path), *layout, "--threshold", "0.2"]) == 0
    near(capsys.readouterr().out)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("-i missing.wav", "missing.wav: No such file"),
        ("-i missing.raw --rate 16000", "missing.raw: No such file"),
        ("-i . --rate 16000", "Is a directory"),
        ("-i - --track 1", "--track needs a recording"),
        ("-i - --rate 16", "16 Hz is not supported"),
        ("-i - --rate 16000 --channels 0", "0 channels"),
        ("-i bursts.wav --channels 2", "Add its --rate"),
        ("-i bursts.wav --channel 1", "no channel 1"),
        ("--sample-format u8", "need --input"),
    ],
)
def test_a_mistake_gets_one_line(command, wav, capsys, monkeypatch, args, message):
    monkeypatch.chdir(wav.parent)
    assert main([*command, *args.split()]) == 1
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert message in err


def test_a_praat_model_is_refused(detector, wav, tmp_path, capsys):
    replace(detector, features="formants").save(path := tmp_path / "praat.nonlex")
    assert main(["stream", "--model", str(path), "--input", str(wav)]) == 1
    assert "Praat measures its formants over the whole recording" in capsys.readouterr().err


def test_a_wav_file_piped_in_as_raw_pcm(nonlex, wav):
    out, err = nonlex("--input", "-", "--rate", "16000").communicate(wav.read_bytes(), 60)
    near(out)
    assert b"WAV header overrules the options: 44100 Hz" in err


@pytest.mark.parametrize("ending", ["end of input", signal.SIGINT, signal.SIGTERM])
def test_lines_come_at_once_and_the_pending_event_at_the_end(nonlex, ending):
    process = nonlex("--input", "-", "--rate", "16000")
    process.stdin.write(bursts(16_000).tobytes())
    first = process.stdout.readline()
    assert process.poll() is None
    if ending == "end of input":
        process.stdin.close()
    else:
        process.send_signal(ending)
    assert (process.wait(60), process.stderr.read()) == (0, b"")
    near(first + process.stdout.read())


def test_an_interrupted_file_is_no_success(nonlex, tmp_path):
    soundfile.write(path := tmp_path / "long.wav", np.tile(bursts(16_000), 30), 16_000)
    process = nonlex("--input", path, "--realtime")
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    assert (process.wait(30), process.stderr.read()) == (130, b"")


def test_a_reader_that_leaves_ends_the_stream_quietly(nonlex):
    process = nonlex("--input", "-", "--rate", "16000")
    process.stdout.close()
    process.stdin.write(bursts(16_000).tobytes())
    assert (process.wait(60), process.stderr.read()) == (0, b"")


def test_a_terminal_shows_the_level_and_labels_as_text(model, wav, capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    assert main([*model, "--input", str(wav)]) == 0
    screen = capsys.readouterr().out
    assert "\x1b[2J" not in screen
    text = re.sub(r"\x1b\[[?\d;]*[a-zA-Z]", "", screen)
    assert re.search(r"0:00:01\.0  \[#+ +\] +-\d dB", text)
    assert len(re.findall(r"0:00:0\d\.\d\d - 0:00:0\d\.\d\d  burst +0\.\d\d", text)) == 2
    assert text.count(r"[red]\x1b[2J") == 2
    assert main([*model, "--input", str(wav), "--labels", "burst", "--json"]) == 0
    near(capsys.readouterr().out)


@pytest.mark.parametrize(
    ("peak", "elapsed_s", "expected"),
    [
        (0, 59.99, f"0:01:00.0  [{' ' * 30}]  silent"),
        (0.1, 3723.4, f"1:02:03.4  [{'#' * 20:30}]  -20 dB"),
        (1, 0, f"0:00:00.0  [{'#' * 30}]    0 dB  clipping"),
    ],
)
def test_the_meter_by_hand(peak, elapsed_s, expected):
    assert level_line(peak, elapsed_s).plain == expected


@pytest.fixture
def alsa(need_module, tmp_path_factory, monkeypatch):
    """A folder in which new processes find their whole sound system, with no device yet."""
    need_module("sounddevice")
    folder = tmp_path_factory.mktemp("sound")
    # PortAudio asserts that the configuration names a default, even one that cannot be opened.
    (folder / "alsa.conf").write_text("pcm.default { type absent }")
    monkeypatch.setenv("ALSA_CONFIG_PATH", str(folder / "alsa.conf"))
    monkeypatch.setenv("PULSE_SERVER", f"unix:{folder}/socket")
    for name in ("HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(folder))
    return folder


@pytest.fixture
def pulseaudio(alsa, need_program, start):
    """A sound server whose one input device, `room`, hears whatever is played."""
    (alsa / "alsa.conf").write_text("pcm.default { type absent } pcm.room { type pulse }")
    server = start(
        need_program("pulseaudio"),
        *("-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no"),
        *("-L", "module-null-sink norewinds=1"),
        *("-L", f"module-native-protocol-unix socket={alsa}/socket auth-cookie={alsa}/cookie"),
        env=os.environ | {"DBUS_SESSION_BUS_ADDRESS": "disabled:"},
    )
    while not (alsa / "socket").exists():
        assert server.poll() is None, server.stderr.read()
        time.sleep(0.02)
    return server


@on_linux
def test_no_device(alsa, nonlex):
    process = nonlex()
    assert process.wait(60) == 1
    assert process.stderr.read().startswith(b"nonlex: No input device was found.")


@on_linux
def test_a_virtual_microphone_through_an_overrun_until_it_is_unplugged(
    pulseaudio, need_program, nonlex, start, tmp_path
):
    assert b"0,room,ALSA," in nonlex("--list-devices").communicate(timeout=60)[0]
    # Bursts begin at 0.5 s and 5.5 s. The second goes on until the device is unplugged.
    sound = bursts(44_100)
    quiet, loud = np.tile(sound[:22_050], 9), np.tile(sound[-22_050:], 20)
    soundfile.write(path := tmp_path / "room.wav", np.hstack([sound[:44_100], quiet, loud]), 44_100)
    # With this many channels the server's buffer is full within a second.
    process = nonlex("--device", "room", "--channels", "32", "--channel", "0")
    assert process.stderr.readline().startswith(b"Listening to room at 44100 Hz")
    start(need_program("paplay"), "--latency-msec=500", path)
    first = process.stdout.readline()
    process.send_signal(signal.SIGSTOP)
    time.sleep(2.5)
    process.send_signal(signal.SIGCONT)
    time.sleep(3)
    pulseaudio.kill()
    rest, err = process.communicate(timeout=60)
    assert process.returncode == 1
    assert re.search(rb"Input overrun: \d\.\d\d s of audio were lost", err)
    assert b"nonlex: The input device 'room' stopped sending audio" in err
    starts = spans(first + rest)[:, 0]
    assert starts[-1] - starts[0] == pytest.approx(5.0, abs=0.1)
