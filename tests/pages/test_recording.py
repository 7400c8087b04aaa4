import shutil

import numpy as np
import pytest
import soundfile

from nonlex.annotations.events import Annotation, Event
from nonlex.pages import recording
from nonlex.pages.page import render

CURSOR_IN_VIEW = (
    "Math.abs(cursor.offsetLeft - timeline.scrollLeft - timeline.clientWidth / 2)"
    " <= timeline.clientWidth / 2"
)


def hear(tab, action):
    """Do something that must start a sound, and wait until some of it has been played."""
    tab.value("(stop(), player.removeAttribute('src'), player.load())")
    action()
    tab.wait("player.played.length && player.played.end(0) - player.played.start(0) > 0.05")


@pytest.fixture
def talk(tmp_path, markup):
    """Writes the page of a recording with three fillers and one event of another label."""
    audio = tmp_path / "talk.wav"
    soundfile.write(audio, np.random.default_rng(0).normal(0, 0.1, 20 * 16000), 16000)
    found = [
        Event(0, 0.3, "filler", 0.9),
        Event(5, 5.5, markup, 0.55),
        Event(10, 10.4, "filler", 0.7),
        Event(19.5, 20, "filler", 0.6),
    ]

    def write(events=found, frames=2000):
        labels = ("filler", markup)
        annotation = Annotation(markup + "\udcff", events, frames / 100, audio, None, labels)
        html = recording.recording_page(
            annotation, np.full((frames, 2), 0.1), dict.fromkeys(labels, 0.5)
        )
        assert str(tmp_path) not in html
        (tmp_path / "talk.html").write_text(html, "utf-8")
        return tmp_path / "talk.html"

    return write


def test_events_play_by_mouse_and_keyboard_and_follow_the_filter(visit, talk, markup):
    tab = visit(talk(), 360)
    assert tab.text("h1") == f"{markup}?"
    hear(tab, lambda: tab.click("#list td:nth-child(2)", 1))
    assert tab.text("#viewer b") == f"{markup} at 0:05.00"

    tab.click("#shown option", 1)
    assert len(tab.texts("#list tbody tr")) == 3
    assert tab.text("#viewer") == ""
    tab.click("#shown option", 2)
    hear(tab, lambda: tab.click(".lane"))
    assert tab.text("#viewer b") == "filler at 0:10.00"
    assert len(tab.texts("#list tbody tr")) == 3

    hear(tab, lambda: tab.press("ARROW_LEFT"))
    assert tab.text("#viewer b") == "filler at 0:00.00"
    tab.press("PAGE_DOWN", "PAGE_DOWN", "PAGE_DOWN")
    assert tab.find(".lane").get_attribute("aria-valuetext") == "0:06.00"
    assert tab.text("#viewer b") == "filler at 0:10.00"
    tab.press("ARROW_RIGHT", "ARROW_RIGHT")
    assert tab.text("#viewer b") == "filler at 0:19.50"

    tab.value("document.getElementById('zoom').focus()")
    tab.press("END")
    assert tab.value("lanes.offsetWidth / timeline.clientWidth") > 1.9
    assert tab.value(CURSOR_IN_VIEW)
    assert tab.fits()

    # A page that listens for `unload` is loaded anew after Back.
    tab.value("addEventListener('unload', () => {})")
    tab.driver.get("about:blank")
    tab.driver.back()
    assert tab.value("document.getElementById('shown').selectedOptions[0].text") == "filler"
    assert len(tab.texts("#list tbody tr")) == 3


def test_a_long_page_plays_the_rest_from_the_recording(visit, talk, markup, monkeypatch):
    monkeypatch.setattr(recording, "MOST_LISTED", 3)
    monkeypatch.setattr(recording, "MOST_CLIP_FRAMES", 400)
    path = talk()
    tab = visit(path)
    assert "lists 3 events" in tab.text("body > header")
    assert "plots for 2 events" in tab.text("body > header")
    assert tab.texts("#list tr:has(template) td:nth-child(2)") == ["filler", markup]
    tab.click("#list td:nth-child(2)", 2)
    assert "no clip" in tab.text("#viewer")

    other = path.with_name("same size.wav")
    soundfile.write(other, np.random.default_rng(1).normal(0, 0.1, 20 * 16000), 16000)
    tab.find("#original").send_keys(str(other))
    tab.wait(lambda: "not the file" in tab.text("#other-file"))
    copy = shutil.copy(path.with_suffix(".wav"), path.with_name("renamed.wav"))
    tab.find("#original").send_keys(str(copy))
    tab.wait(lambda: not tab.text("#other-file"))
    hear(tab, lambda: tab.click("#viewer .play"))
    tab.wait("player.paused")
    assert 11.3 < tab.value("player.currentTime") < 19


@pytest.mark.parametrize("frames", [0, 2000])
def test_a_recording_without_events(visit, talk, frames):
    tab = visit(talk([], frames))
    tab.click(".lane")
    tab.press("ARROW_RIGHT", "END", "ENTER")
    assert "No event was found" in tab.text("main")
    assert "contains audio" not in tab.text("body")


def test_a_wide_table_keeps_its_names_in_view_on_a_phone(visit, tmp_path):
    names = f"<td>filler</td><td class='name'>{'long' * 12}</td>"
    (tmp_path / "wide.html").write_text(
        "{% extends 'base.html' %}{% block body %}<div class='scroll'><table><tr>"
        + names
        + "<td>0.123456</td>" * 12
        + "</tr></table></div>{% endblock %}"
    )
    (tmp_path / "page.html").write_text(render("wide.html", {}, tmp_path))
    tab = visit(tmp_path / "page.html", 360)
    tab.value("document.querySelector('.scroll').scrollLeft = 5000")
    boxes = tab.value("[...document.querySelectorAll('td')].map((c) => c.getBoundingClientRect())")
    label, name, first, *_, last = boxes
    assert first["right"] < 0 <= label["left"]
    assert label["right"] <= name["left"] + 1
    assert name["right"] < last["left"] < last["right"] <= 360
    assert tab.fits()
