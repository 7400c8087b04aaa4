"""Training scenes: excerpts of real talk, and clips set into it, drawn anew for every step."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import soxr

from nonlex.audio import RATE_HZ
from recipes import channels
from recipes.channels import Rng, fitted, gain
from recipes.sounds import (
    CROATIAN,
    EVENTS,
    HESITANT,
    MEETINGS,
    READING,
    ROW,
    Sound,
    blank,
    cut_outs,
    level_db,
)

# How often each kind of sound is set into a scene. Words are cut out and set in just as events
# are, so that neither a splice nor the silence around it says anything.
_CLIPS = {
    "laughter": 14,
    "spoken laughter": 3,
    "uncertain": 1,
    "filler": 6,
    "spoken filler": 8,
    "remade filler": 2,
    "spoken confirmation": 4,
    "vocoded confirmation": 5,
    "remade confirmation": 5,
    "remade refusal": 5,
    "spoken reply": 5,
    "spoken word": 7,
    "drawn word": 3,
    "word": 7,
    "cough": 8,
    "breath": 3,
    "other_vocal": 7,
    "sigh": 2.5,
    "cry": 1.5,
    "scream": 0.5,
    "hum": 0.5,
    "tones": 2,
    "noise": 2,
}
_TALK = {"read": 9, CROATIAN: 4, MEETINGS: 5, READING: 2, HESITANT: 4}
_SCENES = {MEETINGS: 14, CROATIAN: 19, READING: 12, HESITANT: 26, "read": 15, "collage": 36}
_SCENES |= {"music": 8}


def _joined(pieces: Sequence[Sound]) -> Sound:
    arrays = ([getattr(p, name) for p in pieces] for name in ("samples", "targets", "teacher"))
    samples, targets, teacher = map(np.concatenate, arrays)
    return Sound("scene", pieces[0].part, samples, targets, teacher=teacher)


def _overlaid(scene: Sound, sound: Sound, start: int) -> None:
    """Add `sound` to `scene`. A row keeps the teacher's frame of a voice that clearly leads."""
    under = scene.excerpt(start, start + len(sound))
    sound = sound.excerpt(0, len(under))
    lead_db = (level_db(sound.samples) - level_db(under.samples))[:, None]
    under.samples += sound.samples
    under.teacher[:] = np.where(lead_db > 4, sound.teacher, under.teacher)
    under.teacher[np.abs(lead_db[:, 0]) < 4] = np.nan
    either = np.fmax(under.targets, sound.targets)
    under.targets[:] = np.where(either > 0.5, either, np.maximum(under.targets, sound.targets))


class Scenes:
    """Draws scenes of `rows` rows from the sounds of one part."""

    def __init__(self, sounds: Sequence[Sound], rows: int, rooms: Sequence[Sound]) -> None:
        self._rows, self._rooms = rows, [room.samples for room in rooms]
        self._by_kind = defaultdict(list)
        for sound in [*sounds, *(each for whole in sounds for each in cut_outs(whole))]:
            self._by_kind[sound.kind].append(sound)
        self._lengths = {kind: np.cumsum(list(map(len, self._by_kind[kind]))) for kind in _TALK}
        self._events = {
            kind: [
                (sound, row)
                for sound in self._by_kind[kind]
                for row in np.argwhere(np.diff(sound.targets[:, EVENTS] > 0.6, axis=0))[:, 0]
            ]
            for kind in (CROATIAN, MEETINGS)
        }
        self._dimensions = sounds[0].teacher.shape[1]

    def _kind(self, shares: dict[str, float], rng: Rng) -> str:
        shares = {k: share for k, share in shares.items() if k == "collage" or self._by_kind[k]}
        weights = np.cumsum(list(shares.values()))
        return list(shares)[np.searchsorted(weights, rng.uniform(0, weights[-1]))]

    def _any(self, kind: str, rng: Rng) -> Sound:
        if kind in self._lengths:
            ends = self._lengths[kind]
            return self._by_kind[kind][np.searchsorted(ends, rng.uniform(0, ends[-1]))]
        return self._by_kind[kind][rng.integers(len(self._by_kind[kind]))]

    def _pause(self, rows: int) -> Sound:
        pause = blank("pause", "", np.zeros(rows * ROW))
        pause.teacher = np.full((rows, self._dimensions), np.nan, np.float32)
        return pause

    def _voiced(self, sound: Sound, speed: float, level: float, rng: Rng) -> Sound:
        """A copy at another speed, with its loud rows at `level` dB and its edges faded."""
        plain = not sound.versions or rng.uniform() < 0.2
        samples = sound.samples if plain else sound.versions[rng.integers(len(sound.versions))]
        count = max(1, int(len(sound) / speed))
        samples = fitted(soxr.resample(samples, RATE_HZ * speed, RATE_HZ, "QQ"), count * ROW)
        samples *= gain(level - np.sort(level_db(samples))[int(0.95 * count)])
        fade = np.linspace(0, 1, 80, dtype=np.float32)
        samples[:80] *= fade
        samples[-80:] *= fade[::-1]
        rows = np.minimum((np.arange(count) + 0.5) * speed, len(sound) - 1).astype(int)
        teacher = sound.teacher[rows].astype(np.float32)
        return Sound(sound.kind, sound.part, samples, sound.targets[rows], teacher=teacher)

    def _speed(self, rng: Rng) -> float:
        return float(np.exp(np.clip(rng.normal(0, 0.1), -0.22, 0.25)))

    def _stretch(self, sound: Sound, rows: int, rng: Rng, around: int | None = None) -> Sound:
        speed = self._speed(rng)
        length = int(rows * speed) + 2
        start = rng.integers(max(1, len(sound) - length + 1))
        if around is not None:
            start = max(
                0, min(around - rng.integers(length // 8, length - 20), len(sound) - length)
            )
        return self._voiced(sound.excerpt(start, start + length), speed, -20, rng)

    def _clip(self, level: float, rng: Rng) -> Sound:
        sound = self._any(self._kind(_CLIPS, rng), rng)
        if len(sound) > 130:
            start = rng.integers(len(sound) - 100)
            sound = sound.excerpt(start, start + int(rng.integers(40, 120)))
        elif rng.uniform() < 0.7:
            loud = np.flatnonzero((own := level_db(sound.samples)) > own.max() - 28)
            sound = sound.excerpt(loud[0] - rng.integers(3), loud[-1] + 1 + rng.integers(3))
        soft = sound.kind in ("breath", "sigh") or (
            sound.kind == "laughter" and rng.uniform() < 0.4
        )
        return self._voiced(sound, self._speed(rng), level - soft * rng.uniform(0, 16), rng)

    def _collage(self, rng: Rng) -> list[Sound]:
        """One talker's words, broken at quiet points by clips and pauses; or clips alone."""
        talk = self._stretch(self._any(self._kind(_TALK, rng), rng), self._rows, rng)
        level = level_db(talk.samples) + 99 * (talk.targets[:, EVENTS] > 0.5).any(axis=1)
        pieces, done, talking = [], 0, rng.uniform() < 0.8
        while sum(map(len, pieces)) < self._rows:
            if talking and done + 30 < len(talk) and (pieces or rng.uniform() < 0.75):
                first = done + int(rng.integers(12, min(60, len(talk) - done - 10)))
                end = first + int(level[first : first + 25].argmin()) + 1
                pieces.append(self._voiced(talk.excerpt(done, end), 1, rng.normal(-20, 1), rng))
                pieces[-1].samples *= gain(min(0, level[done:end].max() + 24))
                done = end
            before, after = (
                rng.exponential(8 if talking else 25, 2) * (rng.random(2) < 0.6)
            ).round()
            clip = self._clip(rng.normal(-22, 4), rng)
            pieces += [self._pause(int(before)), clip, self._pause(int(after))]
        return pieces

    def _filled(self, kind: str, rng: Rng) -> Sound:
        pieces = []
        while (missing := self._rows - sum(map(len, pieces))) > 0:
            pieces.append(self._stretch(self._any(kind, rng), missing, rng))
        return _joined(pieces).excerpt(0, self._rows)

    def clean(self, rng: Rng) -> Sound:
        """A scene before any room or channel has touched it."""
        kind, u = self._kind(_SCENES, rng), rng.uniform
        if kind == "music":
            scene = self._filled(self._kind({"music": 6, "noise": 2.5, "tones": 1.5}, rng), rng)
            if u() < 0.5:
                scene.samples *= gain(u(-12, 3))
                _overlaid(scene, self._filled("song", rng), 0)
            return scene
        if kind == "collage":
            pieces = self._collage(rng)
        elif self._events.get(kind) and u() < 0.5:
            sound, row = self._events[kind][rng.integers(len(self._events[kind]))]
            pieces = [self._stretch(sound, self._rows, rng, row)]
        else:
            pieces = [self._filled(kind, rng)]
        scene = _joined([*pieces, self._pause(self._rows)]).excerpt(0, self._rows)
        if kind != "collage" and u() < 0.3:
            _overlaid(scene, self._clip(u(-29, -17), rng), int(rng.integers(self._rows - 30)))
        fillers = np.flatnonzero(scene.targets[:, 0] > 0.6)
        if u() < 0.15 and len(fillers) and self._by_kind["spoken word"]:
            word = self._voiced(self._any("spoken word", rng), self._speed(rng), u(-30, -19), rng)
            _overlaid(scene, word, max(0, int(rng.choice(fillers)) - len(word) // 2))
        if u() < 0.18:
            other = self._filled(self._kind(_TALK, rng), rng).excerpt(0, int(u(25, 150)))
            other.samples *= gain(u(-12, 0))
            _overlaid(scene, other, int(rng.integers(self._rows - 30)))
        if u() < 0.3:
            # Talkers turn their heads, and take turns at unequal distances.
            places = np.linspace(0, 4, len(scene.samples), dtype=np.float32)
            scene.samples *= np.interp(places, range(5), 10 ** rng.normal(-0.1, 0.25, 5))
        return scene

    def recorded(self, rng: Rng) -> Sound:
        """A scene through a room, noise and a channel. Some end early, as a file does."""
        scene = self.clean(rng)
        background = self._any("music" if rng.uniform() < 0.3 else "noise", rng).samples
        background = np.resize(np.roll(background, rng.integers(RATE_HZ * 5)), len(scene.samples))
        background /= background.std() + 1e-6
        scene.samples = channels.degraded(scene.samples, self._rooms, background, rng)
        if rng.uniform() < 0.1:
            end = scene.excerpt(int(rng.integers(self._rows - 50, self._rows)), self._rows)
            end.samples[:], end.targets[:], end.teacher[:] = 0, 0, np.nan
        return scene
