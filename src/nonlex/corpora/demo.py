"""The synthetic corpus that lets the workflow run with no download."""

from collections.abc import Iterator
from pathlib import Path
from random import Random

import numpy as np
import soundfile

from nonlex.annotations.events import Event
from nonlex.audio import RATE_HZ
from nonlex.corpora.corpus import SYNTHETIC_MARKER, Recording
from nonlex.corpora.synthesis import Phone, Voice, synthesise, white_noise
from nonlex.corpora.tables import write_tables
from nonlex.corpora.utterances import LABELLED, MIXTURE, Utterance
from nonlex.errors import NonlexError
from nonlex.files import atomic

MIN_DURATION_S = 4.0
_PASSAGE_S = 12.0
_PAUSE_S = (0.35, 0.8)
_FAINT_DB = (-45, -35)


def generate(
    folder: Path,
    *,
    seed: int,
    recordings: int = 72,
    duration_s: float = 8.0,
    speakers: int = 12,
    faint_share: float = 0.0,
) -> None:
    """Write a corpus in which the voices take turns, and every third voice is `dev`.

    Each recording depends only on the seed, its voice and its number. A voice with three
    recordings has every class. `faint_share` of the events are as faint as the noise.
    """
    if min(recordings, speakers) < 1 or not duration_s >= MIN_DURATION_S:
        raise NonlexError(
            f"The demo needs at least one speaker and one recording of {MIN_DURATION_S:g} s."
        )
    with atomic(folder / SYNTHETIC_MARKER) as marker:
        marker.write_text("This corpus is synthetic. Its scores say nothing about real speech.\n")
    written = []
    for index in range(recordings):
        take, speaker = divmod(index, speakers)
        name = f"voice{speaker:02d}_{take:04d}"
        path = folder / "audio" / f"{name}.wav"
        rng = Random(f"{seed} {name}")
        utterances = _faded(_utterances(rng, take), faint_share, Random(f"{seed} {name} faint"))
        events = _record(path, _voice(seed, speaker), rng, utterances, duration_s)
        partition = "dev" if speaker % 3 == 1 else "train"
        written.append(Recording(name, path, events, f"voice{speaker:02d}", partition=partition))
    write_tables(folder, written)


def _voice(seed: int, speaker: int) -> Voice:
    rng = Random(f"{seed} voice {speaker}")
    high = speaker % 2
    return Voice(
        pitch_hz=rng.uniform(170, 230) if high else rng.uniform(95, 140),
        tract=rng.uniform(1.05, 1.16) if high else rng.uniform(0.94, 1.04),
        tilt=rng.uniform(0.86, 0.96),
        breathiness=rng.uniform(0.03, 0.12),
        tempo=rng.uniform(0.88, 1.12),
    )


def _record(
    path: Path, voice: Voice, rng: Random, utterances: Iterator[Utterance], duration_s: float
) -> tuple[Event, ...]:
    noise_rng = np.random.default_rng(rng.getrandbits(64))
    gain = 0.05 * 10 ** (rng.uniform(-6, 3) / 20)
    hiss = 10 ** (rng.uniform(-42, -30) / 20)
    events: list[Event] = []
    with (
        atomic(path) as scratch,
        soundfile.SoundFile(scratch, "w", RATE_HZ, 1, "PCM_16") as sound,
    ):
        done = 0
        for phones, end_s in _passages(voice, rng, utterances, duration_s, events):
            count = round(end_s * RATE_HZ) - done
            samples = synthesise(phones, voice, count, noise_rng)
            samples += hiss * white_noise(count, noise_rng)
            sound.write(np.clip(samples * (gain * 32768), -32768, 32767).astype(np.int16))
            done += count
    return tuple(events)


def _passages(
    voice: Voice,
    rng: Random,
    utterances: Iterator[Utterance],
    duration_s: float,
    events: list[Event],
) -> Iterator[tuple[list[Phone], float]]:
    """Yield phones and the time at which they end, a little at a time, and add to `events`.

    Passages meet in a pause, so each can be synthesised alone.
    """
    now_s = passage_start_s = 0.0
    phones: list[Phone] = []
    for utterance in utterances:
        pause_s = rng.uniform(*_PAUSE_S)
        runs = [
            (label, [Phone(phone.duration_s / voice.tempo, *phone[1:]) for phone in run])
            for label, run in utterance
        ]
        lengths_s = [sum(phone.duration_s for phone in run) for _, run in runs]
        if now_s + pause_s + sum(lengths_s) + 0.1 > duration_s:
            if duration_s - now_s > 2:
                continue
            break
        phones.append(Phone(pause_s))
        now_s += pause_s
        if now_s - passage_start_s > _PASSAGE_S:
            yield phones, now_s - pause_s / 2
            phones, passage_start_s = [Phone(pause_s / 2)], now_s - pause_s / 2
        for (label, run), length_s in zip(runs, lengths_s, strict=True):
            if label:
                events.append(Event(round(now_s, 3), round(now_s + length_s, 3), label))
            phones += run
            now_s += length_s
    yield [*phones, Phone(duration_s - now_s)], duration_s


def _utterances(rng: Random, take: int) -> Iterator[Utterance]:
    yield LABELLED[take % len(LABELLED)](rng)
    while True:
        for make in rng.sample(MIXTURE, len(MIXTURE)):
            yield make(rng)


def _faded(utterances: Iterator[Utterance], share: float, rng: Random) -> Iterator[Utterance]:
    """The utterances, with this share of their events faint: throughout, or in their first half."""
    for utterance in utterances:
        for label, run in utterance:
            if label and rng.random() < share:
                gain = 10 ** (rng.uniform(*_FAINT_DB) / 20)
                for i, phone in enumerate(run[: len(run) // rng.choice((1, 2)) or 1]):
                    run[i] = phone._replace(voicing=gain * phone.voicing, noise=gain * phone.noise)
        yield utterance
