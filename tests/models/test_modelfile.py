import io
import json
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nonlex
from nonlex.models import modelfile

STORED = Path(__file__).parent / "format1"


def chirp():
    time_s = np.arange(32_000) / 16_000
    noise = np.random.default_rng(0).normal(0, 0.01, 32_000)
    return (
        0.2 * np.sign(np.sin(2 * np.pi * (100 + 20 * time_s) * time_s)) * (time_s % 1 < 0.6) + noise
    )


def rewritten(path, member, change):
    with zipfile.ZipFile(STORED / "gmm.nonlex") as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))
    return path


@pytest.mark.parametrize("name", ["gmm", "fusion", "svm", "svm_online"])
def test_files_of_format_1_still_give_the_scores_that_they_gave(name, tmp_path):
    """The files were fitted on synthetic audio. Never regenerate them: add a folder instead."""
    detector = nonlex.load(STORED / f"{name}.nonlex")
    detector.save(tmp_path / "again")
    expected = json.loads((STORED / "scores.json").read_text())[name]
    for each in (detector, nonlex.load(tmp_path / "again")):
        scores = each.scores(chirp(), 16_000).iloc[::10, 1].tolist()
        assert scores == pytest.approx(expected, rel=0.02, abs=1e-9)


@pytest.mark.parametrize("name", sorted(path.stem for path in STORED.glob("*.nonlex")))
def test_every_family_of_format_1_gives_its_events_also_once_saved_again(name, tmp_path):
    """04cf8c3 found these in the synthetic recording. `network` and `light` were its own models."""
    expected = json.loads((STORED / "events.json").read_text())[name]
    detector = nonlex.load(STORED / f"{name}.nonlex")
    detector.save(tmp_path / "again")
    again = nonlex.load(tmp_path / "again")
    assert (again.checksum, again.training) == (detector.checksum, detector.training)
    found = [[e.start, e.end, e.label, e.score] for e in again.detect(STORED / "synthetic.flac")]
    slack_s, slack = 0, 0.005
    if "encoder" in again.settings:
        # Whisper's 8-bit arithmetic differs between runtimes, enough to tip a doubtful event.
        slack_s, slack = 0.031, 0.02
        found, expected = ([e for e in side if e[3] >= 0.6] for side in (found, expected))
    assert [e[2] for e in found] == [e[2] for e in expected] != []
    np.testing.assert_allclose([e[:2] for e in found], [e[:2] for e in expected], 0, slack_s)
    np.testing.assert_allclose([e[3] for e in found], [e[3] for e in expected], 0, slack)


def test_a_family_can_add_its_own_kind_of_classifier(tmp_path, monkeypatch):
    @dataclass(frozen=True)
    class Constant:
        value: np.ndarray

        def score(self, frames):
            return np.full(len(frames), self.value[0])

    detector = nonlex.load(STORED / "gmm.nonlex")
    head = replace(detector.heads[0], classifier=Constant(np.ones(2)))
    with monkeypatch.context() as patch:
        patch.setattr(modelfile, "KINDS", dict(modelfile.KINDS))
        modelfile.kind("constant")(Constant)
        replace(detector, heads=(head,)).save(tmp_path / "m")
        assert nonlex.load(tmp_path / "m").heads[0].classifier.value.tolist() == [1, 1]
    with pytest.raises(nonlex.NonlexError, match=r"'constant'.*Upgrade"):
        nonlex.load(tmp_path / "m")


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    path = rewritten(
        tmp_path / "m", "model.json", lambda b: b.replace(b'"version": 1', b'"version": 99')
    )
    with pytest.raises(nonlex.NonlexError, match=r"format 99.*Upgrade"):
        nonlex.load(path)


@pytest.mark.parametrize("array", [np.array([print], object), np.array([np.nan]), np.ones((3, 2))])
def test_pickled_and_wrong_arrays_are_refused(tmp_path, array):
    np.save(stored := io.BytesIO(), array)
    with pytest.raises(nonlex.NonlexError, match="damaged"):
        nonlex.load(rewritten(tmp_path / "m", "arrays/1.npy", lambda _: stored.getvalue())).detect(
            chirp(), 16_000
        )


def edits(value, junk):
    """Each copy of the JSON in which one value is `junk`. Only a list's first item is changed."""
    yield junk
    if isinstance(value, dict):
        for key in value.keys() - {"training"}:
            yield from ({**value, key: each} for each in edits(value[key], junk))
    elif isinstance(value, list) and value:
        yield from ([each, *value[1:]] for each in edits(value[0], junk))


@pytest.mark.parametrize("junk", [None, "0,5", -1, [], {}])
def test_a_wrong_value_anywhere_gives_a_message_or_still_works(tmp_path, junk):
    with zipfile.ZipFile(STORED / "gmm.nonlex") as archive:
        header = json.loads(archive.read("model.json"))
    header["model"]["heads"][1:], refused = [], 0
    for edited in edits(header, junk):
        path = rewritten(tmp_path / "m", "model.json", lambda _, new=edited: json.dumps(new))
        try:
            nonlex.detect(chirp()[:3200], 16_000, model=path)
        except nonlex.NonlexError:
            refused += 1
    assert refused > 20


@given(st.floats(0, 0.999), st.booleans())
def test_damage_is_reported_or_harmless(tmp_path_factory, share, truncate):
    whole = (STORED / "gmm.nonlex").read_bytes()
    at = int(share * len(whole))
    path = tmp_path_factory.getbasetemp() / "damaged.nonlex"
    path.write_bytes(whole[:at] + (b"" if truncate else bytes([whole[at] ^ 1]) + whole[at + 1 :]))
    try:
        nonlex.load(path).save(path, force=True)
    except nonlex.NonlexError as error:
        assert "damaged" in str(error)
    else:
        nonlex.load(STORED / "gmm.nonlex").save(
            intact := path.with_name("intact.nonlex"), force=True
        )
        assert path.read_bytes() == intact.read_bytes()


def test_saving_never_replaces_a_file_unasked(tmp_path):
    (tmp_path / "m").write_text("mine")
    with pytest.raises(nonlex.NonlexError, match="exists"):
        nonlex.load(STORED / "gmm.nonlex").save(tmp_path / "m")
    assert (tmp_path / "m").read_text() == "mine"
