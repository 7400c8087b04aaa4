import multiprocessing
import time
from contextlib import closing

import numpy as np
import pytest
import soundfile

from nonlex.annotations.events import Annotation, Event
from nonlex.errors import NonlexError
from nonlex.pages.retraining import Retraining
from nonlex.pages.review import open_review


@pytest.fixture
def review(tmp_path):
    """Thirty events that score alike. Those with an even number are beeps, and the rest hiss."""
    samples = np.random.default_rng(0).normal(0, 0.003, (30, 32000))
    samples[0::2, 16000:24000] += 0.2 * np.sin(2 * np.pi * 440 * np.arange(8000) / 16000)
    samples[1::2, 16000:24000] *= 30
    soundfile.write(audio := tmp_path / "talk.wav", samples.ravel(), 16000)
    events = [Event(2 * number + 1, 2 * number + 1.5, "beep", 0.5) for number in range(30)]
    found = [Annotation("talk", events, 60, audio)]
    return open_review(tmp_path / "checked.csv", [audio], lambda _: found)


def test_undecided_events_are_ranked_as_the_decided_ones_teach(review):
    with closing(Retraining(review)) as training:
        with pytest.raises(NonlexError, match="nothing to learn"):
            training.start()
        for number in range(24):
            review.decide(number, "rejected" if number % 2 else "kept", "beep")
        training.start()
        while training.state.get("running"):
            time.sleep(0.05)
    assert training.state["rescored"] == 1, training.state
    assert training.state["lines"][0].startswith("beep")
    scores = [row.score for row in review.events().values()]
    assert scores[:24] == [0.5] * 24
    assert min(scores[24::2]) > max(scores[25::2])


def test_closing_stops_training_and_changes_nothing(review):
    review.keep([0, 2])
    before, others = review.path.read_bytes(), set(multiprocessing.active_children())
    with closing(Retraining(review)) as training:
        training.start()
    assert training.state["lines"] == ["Training stopped. The terminal may show why."]
    assert review.path.read_bytes() == before
    assert set(multiprocessing.active_children()) <= others
