"""What training needs to know about one recording."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from nonlex.annotations.events import Event
from nonlex.arrays import Array
from nonlex.corpora.corpus import Recording
from nonlex.features.grid import frame_truth
from nonlex.features.tracks import Tracks


@dataclass(frozen=True, eq=False)
class Example:
    """`labels` are those that its corpus annotates. `tracks` loads its tracks when called."""

    recording: Recording
    labels: tuple[str, ...]
    n_frames: int
    tracks: Callable[[], Tracks]

    def events(self, label: str) -> list[Event]:
        return [event for event in self.recording.events if event.label == label]

    def truth(self, label: str) -> Array:
        return frame_truth(self.recording.events, label, self.n_frames)


def groups_with(examples: Iterable[Example], label: str) -> int:
    return len({example.recording.unit for example in examples if example.events(label)})
