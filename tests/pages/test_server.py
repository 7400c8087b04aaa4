"""The server's guards, and whole reviews in real browsers."""

import base64
import csv
import http.client
import json
import signal
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, build_opener

import av
import numpy as np
import pytest
import soundfile

from nonlex.annotations.events import Annotation, Event
from nonlex.errors import collected_notes
from nonlex.pages.retraining import Retraining
from nonlex.pages.review import open_review
from nonlex.pages.server import listen, serving

DRAWN = "drawnView === view && !waiting"


def tone(time_s, start, end):
    return 0.3 * np.sin(2 * np.pi * 300 * time_s) * ((start <= time_s) & (time_s < end))


def write_talk(folder, label):
    """30 s of faint noise with a tone at each of five events, and the file that lists them."""
    events = [(2, "filler", 0.9), (7, label, 0.8), (12, "filler", 0.55), (17, "filler", 0.97)]
    events.append((22, "filler", 0.7))
    time_s = np.arange(30 * 16000) / 16000
    samples = np.random.default_rng(0).normal(0, 0.002, len(time_s))
    samples += sum(tone(time_s, start, start + 0.5) for start, _, _ in events)
    soundfile.write(folder / "talk.wav", samples, 16000)
    with (folder / "events.csv").open("w", newline="") as file:
        rows = [(start, start + 0.5, *rest) for start, *rest in events]
        csv.writer(file).writerows([("start", "end", "label", "score"), *rows])
    return samples.astype(np.float32)


def write_video(path, codec, samples):
    """A picture that is black until 5 s and then white."""
    with av.open(str(path), "w") as container:
        video = container.add_stream(codec, 2, width=64, height=48)
        audio = container.add_stream("flac", 16000, layout="mono")
        for index in range(60):
            picture = np.full((48, 64, 3), 255 * (index >= 10), np.uint8)
            container.mux(video.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        frame = av.AudioFrame.from_ndarray(samples[None], "fltp", "mono")
        frame.sample_rate, frame.pts = 16000, 0
        container.mux([*video.encode(None), *audio.encode(frame), *audio.encode(None)])


def saved(folder, columns=("start", "end", "label", "status")):
    with (folder / "checked.csv").open(encoding="utf-8", newline="") as file:
        return [" ".join(row[name] for name in columns) for row in csv.DictReader(file)]


def fetched(address):
    with build_opener(ProxyHandler({})).open(address) as response:
        return json.load(response)


def overview(address):
    while not (levels := fetched(f"{address}levels?recording=0"))["done"]:
        pass
    return levels


def loud_s(address, start, end):
    """The times of a clip's first and last loud sample."""
    clip = fetched(f"{address}clip?recording=0&start={start}&end={end}")
    samples = np.frombuffer(base64.b64decode(clip["samples"]), "<i2")
    return start + np.flatnonzero(samples > 10_000)[[0, -1]] / 16000


@pytest.fixture
def command(tmp_path):
    """Starts `nonlex review` in the test's folder, and gives the process and the page's address."""
    started = []

    def start(*arguments):
        line = [sys.executable, "-m", "nonlex", "review", *arguments, "--no-browser"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(
            process := subprocess.Popen([*line, "-o", "checked.csv"], cwd=tmp_path, **pipes)
        )
        address = process.stdout.readline().strip()
        assert address, process.stderr.read()
        return process, address

    yield start
    for process in started:
        process.kill()
        process.communicate()


def test_only_the_page_itself_is_answered(tmp_path):
    write_talk(tmp_path, "filler")
    talk = tmp_path / "talk.wav"
    found = [Annotation("talk", [Event(2, 2.5, "filler")], 30, talk)]
    review = open_review(tmp_path / "checked.csv", [talk], lambda _: found)
    with listen() as listener, serving(review, listener) as (address, once):
        assert listener.getsockname()[0] == "127.0.0.1"
        _, host, root, _, _ = urlsplit(address)

        def ask(path, body=None, **headers):
            with closing(http.client.HTTPConnection(host)) as connection:
                connection.request(
                    "POST" if body else "GET", path, body and json.dumps(body), headers
                )
                response = connection.getresponse()
                return response.status, response.read()

        own, keep = f"http://{host}", {"action": "keep", "ids": [0]}
        assert [ask(path)[0] for path in ("/", "/state", f"{root[:-2]}/state")] == [403] * 3
        assert ask(f"{root}state", Host="example.org")[0] == 403
        assert ask(f"{root}state", Origin="http://example.org")[0] == 403
        for headers in ({}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}):
            assert ask(f"{root}change", keep, **headers)[0] == 403
        assert saved(tmp_path, ["status"]) == ["pending"]
        assert [ask(urlsplit(once).path)[0] for _ in range(2)] == [303, 403]

        for path, status in {
            "events.csv": 404,
            "wavesurfer/../server.py": 404,
            "video?recording=1": 400,
            "video?recording=-1": 400,
            "video?recording=events.csv": 400,
            "still?recording=0&time=1": 409,
            "clip?recording=0&start=0&end=1e9": 409,
            "clip?recording=0&start=nan&end=1": 409,
        }.items():
            assert ask(root + path)[0] == status, path
        for wrong in ({"start": 3, "end": 2}, {"start": "nan", "end": 2}, {"id": 7}, {"end": None}):
            resize = {"action": "resize", "id": 0, "start": 1, "end": 2} | wrong
            assert ask(f"{root}change", resize, Origin=own)[0] in (400, 409)
        assert ask(f"{root}change", keep, Origin=own)[0] == 200
        assert saved(tmp_path) == ["2.000 2.500 filler kept"]

        assert loud_s(address, 6, 9) == pytest.approx([7, 7.5], abs=0.005)
        cut = fetched(f"{address}cut?id=0")
        left = np.frombuffer(base64.b64decode(cut["samples"]), "<i2")
        # Faint noise alone is left, at the greatest gain: the tone would reach 0.7.
        assert cut["removed"] > 0
        assert np.abs(left).max() / 32768 < 0.45
        levels = overview(address)
        loud = np.flatnonzero(np.array(levels["values"]) > 0.1)
        assert set((30 * loud // levels["steps"]).tolist()) == {2, 7, 12, 17, 22}


def test_clips_of_a_damaged_mp3_are_in_place_once_it_has_been_read(tmp_path):
    talk = tmp_path / "talk.mp3"
    constant = {"bitrate_mode": "CONSTANT", "compression_level": 0.8}
    soundfile.write(talk, write_talk(tmp_path, "filler"), 16000, **constant)
    content = talk.read_bytes()
    hole = slice(len(content) * 40 // 300, len(content) * 44 // 300)
    talk.write_bytes(content[: hole.start] + bytes(hole.stop - hole.start) + content[hole.stop :])
    with collected_notes():
        review = open_review(tmp_path / "checked.csv", [talk], lambda _: [])
    with listen() as listener, serving(review, listener) as (address, _):
        assert overview(address)["stale"]
        assert loud_s(address, 21, 24) == pytest.approx([22, 22.5], abs=0.05)


def test_a_review_by_keyboard_survives_a_reload_a_second_tab_and_a_kill(
    visit, command, tmp_path, markup
):
    write_talk(tmp_path, markup)
    process, address = command("talk.wav", "--events", "events.csv")
    tab = visit(address)

    def press(*keys):
        tab.press(*keys)
        tab.wait(DRAWN)

    def heard_s(key):
        """The length of the sound that a key starts, once that plays."""
        before = tab.value("player.src")
        press(key)
        return tab.wait(f"player.src !== '{before}' && player.currentTime > 0 && player.duration")

    tab.wait(DRAWN)
    assert heard_s("e") == pytest.approx(0.5, abs=0.001)
    # The preview has a second on each side of what `cut` leaves of the event and its pause.
    assert 1.5 < heard_s("c") < 3
    assert tab.text("#message").startswith("The cut takes out")
    assert heard_s("k") == pytest.approx(1.5, abs=0.001)
    assert tab.text("#label") == markup
    # Keys that come faster than the disk each meet their own event.
    press("j", "a", "a", "F", "l")
    press("C", "ough", "ENTER")
    press("j", "u")
    assert tab.text("#count") == "3 of 5 checked"
    assert saved(tmp_path) == [
        "2.000 2.500 filler kept",
        f"7.000 7.500 {markup} rejected",
        "11.980 12.550 cough kept",
        "17.000 17.500 filler pending",
        "22.000 22.500 filler pending",
    ]

    tab.driver.refresh()
    tab.wait(DRAWN)
    assert tab.text("#facts").startswith("0:17.00")
    first = tab.driver.current_window_handle
    tab.driver.switch_to.new_window()
    visit(address).wait(DRAWN)
    press("2")
    tab.driver.close()
    tab.driver.switch_to.window(first)
    tab.wait(lambda: tab.text("#count") == "4 of 5 checked")

    press("ARROW_RIGHT", "p")
    press("ESCAPE")
    press(*"Q" * 12, "W", "w", "n")
    press("h")
    process.kill()
    process.wait()
    press("ARROW_LEFT", "j")
    assert tab.text("#trouble").startswith("Not saved: nonlex review has stopped")
    assert tab.text("#count") == "5 of 6 checked"
    assert saved(tmp_path)[3:] == [
        "17.000 17.500 laughter kept",
        "22.000 22.500 filler pending",
        "24.000 30.000  heard",
        "24.600 25.000 filler kept",
    ]

    process, address = command("talk.wav", "--events", "events.csv")
    visit(address).wait(DRAWN)
    press("k")
    assert "Every event is checked" in tab.text("#message")
    process.send_signal(signal.SIGINT)
    assert "6 events: 5 kept, 1 rejected, 0 to check" in process.communicate()[1]
    assert process.returncode == 0


def test_a_review_of_videos_by_mouse_in_a_narrow_window(visit, tmp_path, markup, monkeypatch):
    from selenium.webdriver import ActionChains

    def scored(training, pending):
        training._verdicts = [markup]
        scores = {2: 0.2, 7: 0.3, 12: 0.99}
        return [
            replace(own, events=[replace(e, score=scores[e.start]) for e in own.events])
            for own in pending
        ]

    monkeypatch.setattr(Retraining, "_scored", scored)
    samples = write_talk(tmp_path, "filler")
    # Browsers play the first codec, and not the second.
    paths = [tmp_path / "a.mp4", tmp_path / "b <b>.mkv"]
    write_video(paths[0], "libvpx-vp9", samples)
    write_video(paths[1], "ffv1", samples)
    events = [
        Event(2, 2.5, "filler", 0.95),
        Event(7, 7.5, markup, 0.6),
        Event(12, 13, "filler", 0.8),
    ]
    found = [Annotation("a", events, 30, paths[0]), Annotation("b", events[1:2], 30, paths[1])]
    review = open_review(tmp_path / "checked.csv", paths, lambda _: found)
    with listen() as listener, serving(review, listener) as (address, _):
        tab = visit(address, 400, 1800)

        def click(selector, index=0):
            tab.click(selector, index)
            tab.wait(DRAWN)

        def drag(start_s, end_s):
            width, (first_s, last_s) = tab.value("[wave.getWidth(), [view.start, view.end]]")
            x = [
                round(width * ((s - first_s) / (last_s - first_s) - 0.5)) for s in (start_s, end_s)
            ]
            chain = ActionChains(tab.driver, 0).move_to_element_with_offset(
                tab.find("#plot"), x[0], 40
            )
            chain.click_and_hold().move_by_offset(x[1] - x[0], 0).release().perform()
            tab.wait(DRAWN)

        tab.wait(DRAWN)
        assert tab.fits()
        assert (
            tab.value(
                "[...document.querySelectorAll('button, input, select, canvas, progress')]"
                ".filter((e) => !(e.ariaLabel || e.labels?.length || e.textContent)).length"
            )
            == 0
        )
        click("#order option", 1)
        assert tab.text("#facts") == "0:07.00 · 0.50 s · score 0.60"
        tab.wait("video.videoWidth === 64 && video.currentTime >= 6.5")

        drag(7.48, 7.98)
        review.path.rename(aside := tmp_path / "aside.csv")
        review.path.mkdir()
        click("[data-action=keep]")
        assert tab.text("#trouble").startswith("Not saved")
        assert (tab.text("#status"), tab.text("#saved")) == ("to check", "Not saved")
        review.path.rmdir()
        aside.rename(review.path)
        click("[data-action=keep]")
        assert (tab.text("#trouble"), tab.text("h1")) == ("", "b <b>")
        tab.wait("!still.hidden && still.naturalWidth === 64")
        drag(5, 6)
        click("#labels button")
        click("[data-action=retrain]")
        tab.wait(lambda: tab.text("#verdicts") == markup)
        assert tab.texts("#list .pending span:last-child") == ["0.20", "0.30", "0.99"]
        click("#keep-above")
        click("#list button.pending", 1)
        click("[data-action=reject]")
        assert tab.fits()
        tab.driver.get("about:blank")
    rows = [line.split(" ", 2) for line in saved(tmp_path)]
    times = [float(time) for row in rows for time in row[:2]]
    assert times == pytest.approx([2, 2.5, 7, 8, 12, 13, 5, 6, 7, 7.5], abs=0.04)
    assert [row[2] for row in rows] == [
        *("filler pending", f"{markup} kept", "filler kept"),
        *("filler kept", f"{markup} rejected"),
    ]
