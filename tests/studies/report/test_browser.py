import numpy as np
import pytest
import soundfile

from nonlex.annotations.events import Annotation, Event
from nonlex.pages import recording

FITS = "() => document.documentElement.scrollWidth <= innerWidth"


def wait_until_heard(tab, after_s=0.05):
    tab.wait_for_function(f"() => !player.paused && player.currentTime > {after_s}")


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


@pytest.mark.parametrize("width", [360, 1200])
def test_the_report_shows_names_as_text_and_fits(visit, full_report, markup, width):
    tab = visit(full_report, width)
    assert tab.inner_text("h1") == f"Report on {markup}"
    assert tab.inner_text(".answers h3").startswith(markup)
    assert tab.inner_text(".card b") == markup
    assert "contains audio" in tab.inner_text("body > header")
    tab.evaluate("() => document.querySelectorAll('details').forEach(each => each.open = true)")
    assert tab.evaluate("() => [...document.images].every(image => image.naturalWidth > 0)")
    assert tab.evaluate(FITS)


def test_the_gallery_plays_one_clip_at_a_time(visit, full_report):
    tab = visit(full_report)
    buttons = tab.locator(".play")
    buttons.nth(0).click()
    wait_until_heard(tab)
    assert tab.evaluate("() => player.duration") == pytest.approx(2.3, abs=0.15)
    buttons.nth(2).click()
    wait_until_heard(tab)
    assert tab.evaluate("() => player.duration") == pytest.approx(2.5, abs=0.15)
    assert buttons.nth(0).get_attribute("aria-pressed") == "false"
    tab.wait_for_function("() => player.paused && !document.querySelector('.playing')")


def test_events_play_from_the_list_and_the_timeline(visit, talk, markup):
    tab = visit(talk(), 360)
    assert tab.inner_text("h1") == f"{markup}?"
    tab.click("#list tbody tr:nth-child(2)")
    wait_until_heard(tab)
    assert tab.inner_text("#viewer b") == f"{markup} at 0:05.00"
    tab.select_option("#shown", label=markup)
    assert tab.locator("#list tbody tr:visible").count() == 1
    tab.locator(".lane").first.click()
    wait_until_heard(tab)
    assert tab.inner_text("#viewer b") == "filler at 0:10.00"
    assert tab.locator("#list tbody tr:visible").count() == 3
    tab.fill("#zoom", "1")
    assert tab.evaluate("() => lanes.offsetWidth / timeline.clientWidth") > 1.9
    assert tab.evaluate(FITS)


def test_a_long_page_says_what_it_leaves_out(visit, talk, markup, monkeypatch):
    monkeypatch.setattr(recording, "MOST_LISTED", 3)
    monkeypatch.setattr(recording, "MOST_CLIP_FRAMES", 400)
    path = talk()
    tab = visit(path)
    assert "lists 3 events" in tab.inner_text("body > header")
    assert "plots for 2 events" in tab.inner_text("body > header")
    assert tab.locator("#list tr:has(template) td:nth-child(2)").all_inner_texts() == [
        "filler",
        markup,
    ]
    tab.click("#list tbody tr:nth-child(3)")
    assert "no clip" in tab.inner_text("#viewer")
    tab.set_input_files("#original", path.with_suffix(".wav"))
    tab.click("#viewer .play")
    wait_until_heard(tab, 9.05)
    tab.wait_for_function("() => player.paused")
    assert 11.3 < tab.evaluate("() => player.currentTime") < 19


@pytest.mark.parametrize("frames", [0, 2000])
def test_a_recording_without_events(visit, talk, frames):
    tab = visit(talk([], frames))
    tab.locator(".lane").first.click()
    assert "No event was found" in tab.inner_text("main")
    assert "contains audio" not in tab.inner_text("body")
