"""The named feature sets: cheap, declared combinations of tracks and functionals."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from nonlex.arrays import Floats
from nonlex.features import functionals as f
from nonlex.features.sliding import Aligner, spread
from nonlex.features.tracks import TRACKS, Tracks


@dataclass(frozen=True)
class FeatureSet:
    """`build` takes the `tracks` in order, and reads `before` and `after` rows around each row.

    A set that merely puts other sets side by side names them in `parts`.
    """

    tracks: tuple[str, ...]
    build: Callable[..., Floats]
    before: int = 0
    after: int = 0
    parts: tuple[str, ...] = ()

    @property
    def stride(self) -> int:
        return TRACKS[self.tracks[0]].stride

    def frames(self, tracks: Tracks) -> Floats:
        """(rows, dimensions) features of one whole recording."""
        return self.build(*(tracks[name] for name in self.tracks))

    def blocks(self, tracks: Tracks, rows: int = 8192) -> Iterator[Floats]:
        """The same as `frames`, a block at a time, for long recordings."""
        builder = Builder(self)
        length = len(tracks[self.tracks[0]])
        for start in range(0, length, rows):
            pieces = [tracks[name][start : start + rows] for name in self.tracks]
            if len(block := builder.push(pieces, last=start + rows >= length)):
                yield block


class Builder:
    """Builds a feature set from its tracks, whose rows may arrive at different times."""

    def __init__(self, features: FeatureSet, prompt: bool = True) -> None:
        self._aligner = Aligner(len(features.tracks))
        cuts = self._cuts = list[int]()

        def build(rows: Floats) -> Floats:
            return features.build(*np.split(rows, cuts, axis=1)) if cuts else features.build(rows)

        self._sliding = spread(build, prompt, before=features.before, after=features.after)

    def push(self, pieces: Sequence[Floats], last: bool = False) -> Floats:
        if len(pieces) == 1:
            return self._sliding.push(pieces[0].astype(np.float32, copy=False), last)
        pieces = self._aligner.push(pieces)
        if len(pieces[0]) and not self._cuts:
            self._cuts += accumulate(piece.shape[1] for piece in pieces[:-1])
        return self._sliding.push(np.hstack(pieces, dtype=np.float32), last)


def _pi_fp(pitch: Floats, intensity: Floats) -> Floats:
    prosody = np.hstack([pitch[:, :1], intensity])
    return np.hstack([f.delta(prosody), f.deviation(prosody)])


def _pi_laugh(pitch: Floats, intensity: Floats) -> Floats:
    return f.described(np.hstack([pitch[:, :1], intensity]))


def _form_nas(formants: Floats, spectrum: Floats) -> Floats:
    nasality = spectrum[:, 7:9]
    return np.hstack([f.described(formants), nasality, f.mean(nasality), f.deviation(nasality)])


def _specdist(mfcc: Floats, formants: Floats) -> Floats:
    return f.described(np.hstack([f.step_length(f.with_deltas(mfcc)), f.step_length(formants)]))


def _compare(mfcc: Floats, pitch: Floats, spectrum: Floats) -> Floats:
    voice = np.hstack([pitch[:, 1:], spectrum[:, 9:]])
    frames = np.hstack([f.with_deltas(mfcc), voice, f.delta(voice)])
    return np.hstack([frames, f.mean(frames), f.deviation(frames)])


def _stacked(frames: Floats) -> Floats:
    return f.stack(frames, f.around(7))


SETS = {
    # Krikke and Truong, 4.1 and 4.2
    "mfcc": FeatureSet(("mfcc",), f.with_deltas, 8, 8),
    "pi_fp": FeatureSet(("pitch", "intensity"), _pi_fp, 4, 4),
    "form_nas": FeatureSet(("formants", "spectrum"), _form_nas, 4, 4),
    "specdist": FeatureSet(("mfcc", "formants"), _specdist, 13, 12),
    "pi_laugh": FeatureSet(("pitch", "intensity"), _pi_laugh, 4, 4),
    "formants": FeatureSet(("formants",), f.described, 4, 4),
    "vq": FeatureSet(("spectrum",), lambda spectrum: f.described(spectrum[:, :7]), 4, 4),
    "compare": FeatureSet(("mfcc", "pitch", "spectrum"), _compare, 12, 12),
    # Brandt et al., Table 3
    "mfcc13": FeatureSet(("mfcc13",), lambda mfcc: mfcc),
    "mfcc13_deltas": FeatureSet(
        ("mfcc13",), lambda mfcc: np.hstack([mfcc, f.delta(mfcc, 3), f.curvature(mfcc)]), 3, 3
    ),
    "mfcc13_stacked": FeatureSet(("mfcc13",), _stacked, 7, 7),
    "formant_sd": FeatureSet(("lpc",), lambda formants: f.deviation(formants, 7), 7, 7),
    "formants_stacked": FeatureSet(("lpc",), _stacked, 7, 7),
    "pitch": FeatureSet(("yin",), lambda yin: yin[:, :1]),
    "pitch_stacked": FeatureSet(("yin",), lambda yin: _stacked(yin[:, :1]), 7, 7),
    # Families of our own
    "light": FeatureSet(("normalised",), f.in_context, 39, 39),
    "encoder": FeatureSet(("encoder",), lambda frames: f.stack(frames, (-4, 0, 4)), 4, 4),
    "network": FeatureSet(("network",), lambda frames: frames),
    "network_context": FeatureSet(("network",), lambda frames: f.stack(frames, (-6, 0, 6)), 6, 6),
}


def side_by_side(*names: str) -> FeatureSet:
    parts = [SETS[name] for name in names]
    tracks = tuple(dict.fromkeys(track for part in parts for track in part.tracks))

    def build(*arrays: Floats) -> Floats:
        return np.hstack([part.frames(dict(zip(tracks, arrays, strict=True))) for part in parts])

    before, after = max(p.before for p in parts), max(p.after for p in parts)
    return FeatureSet(tracks, build, before, after, names)


SETS |= {
    "all_fp": side_by_side("mfcc", "pi_fp", "form_nas", "specdist"),
    "all_laugh": side_by_side("mfcc", "pi_laugh", "formants", "vq"),
    "mfcc+specdist": side_by_side("mfcc", "specdist"),
    "mfcc+vq": side_by_side("mfcc", "vq"),
    "all_both": side_by_side("mfcc", "pi_laugh", "form_nas", "specdist", "vq"),
}
