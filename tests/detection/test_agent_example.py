import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile

from nonlex.audio import decode
from nonlex.detection.rules import VoteRules

EXAMPLE = Path(__file__).parents[2] / "examples" / "agent.py"


def test_the_agent_goes_on_after_each_confirmation(fitted, recordings, tmp_path, capsys):
    """The listener confirms, hesitates and confirms again, with a second for each."""

    def clip(label):
        path, event = next((r.path, e) for r in recordings for e in r.events if e.label == label)
        sound = decode.read(path)[round((event.start - 0.1) * 16_000) : round(event.end * 16_000)]
        return np.pad(sound, (0, 16_000))[:16_000]

    listener = np.concatenate([clip("confirmation"), clip("filler"), clip("confirmation")])
    soundfile.write(tmp_path / "listener.wav", listener, 16_000)
    detector = fitted("mfcc13_stacked")
    strict = replace(detector.heads[0], rules=VoteRules(1.0))
    replace(detector, heads=(strict, *detector.heads[1:])).save(tmp_path / "model.nonlex")

    example = runpy.run_path(str(EXAMPLE))
    example["main"](str(tmp_path / "model.nonlex"), str(tmp_path / "listener.wav"))
    lines = capsys.readouterr().out.splitlines()
    assert lines[0::2] == [f"Agent: {step}" for step in example["STEPS"]]
    assert [line[:17] for line in lines[1::2]] == ["Listener: mhm (0.", "Listener: mhm (2."]
