import csv
import io
import subprocess
import sys
import zipfile

import numpy as np
import pytest
import soundfile

from nonlex.annotations.events import Event
from nonlex.corpora import ami, svc
from nonlex.corpora.ami import read_events
from nonlex.corpora.read import read_corpus
from nonlex.errors import NonlexError
from nonlex.studies.index import Index

LABELS = """Sample,original_spk,gender,original_time,type_voc_0,start_voc_0,end_voc_0
S0001,F35-R,F,12.5,filler,0.1,0.4,laughter,0.5,0.9
S0002,F36-C,M,80.0,laughter,0.2,0.3,,,
S0003,F46-R,F,3.25
"""


def sound(seconds):
    file = io.BytesIO()
    soundfile.write(file, np.zeros(seconds * 8000, "i2"), 8000, format="WAV")
    return file.getvalue()


def packed(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return file.getvalue()


def svc_zip(labels=LABELS, folder="corpus/data"):
    clips = {f"{folder}/S000{number}.wav": sound(1) for number in (1, 2, 3)}
    return packed({"corpus/labels.txt": labels, **clips})


@pytest.mark.parametrize("form", ["address", "archive", "folder"])
def test_svc_is_partitioned_by_call(server, tmp_path, form):
    server.files["/svc.zip"], server.cuts = svc_zip(), [20_000] * (form == "address")
    (tmp_path / "archive").write_bytes(svc_zip())
    zipfile.ZipFile(tmp_path / "archive").extractall(tmp_path / "folder")
    source = f"{server.address}/svc.zip" if form == "address" else str(tmp_path / form)
    svc.prepare(tmp_path / "svc", source=source)
    recordings = read_corpus(tmp_path / "svc").recordings
    assert [(r.name, r.speaker, r.group, r.partition, r.events) for r in recordings] == [
        (
            "S0001",
            "F35-R",
            "F35",
            "train",
            (Event(0.1, 0.4, "filler"), Event(0.5, 0.9, "laughter")),
        ),
        ("S0002", "F36-C", "F36", "dev", (Event(0.2, 0.3, "laughter"),)),
        ("S0003", "F46-R", "F46", "test", ()),
    ]


def test_a_member_s_own_path_is_never_used(tmp_path):
    (tmp_path / "a.zip").write_bytes(svc_zip(folder="../../outside"))
    svc.prepare(tmp_path / "deep/er/svc", source=str(tmp_path / "a.zip"))
    assert {path.parent for path in tmp_path.rglob("*.wav")} == {tmp_path / "deep/er/svc/audio"}


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (packed({"readme": ""}), "no file called labels.txt"),
        (svc_zip("id,speaker\n"), "row 1: the header"),
        (svc_zip(LABELS + "S0004,F01-R,F,1"), "no file called S0004.wav"),
        (svc_zip(LABELS + "../S1,F01-R,F,1"), "row 5: expected a clip"),
        (svc_zip(LABELS.replace("0.2,0.3", "0.2")), "row 3: the end is empty"),
        (svc_zip(LABELS.replace("filler", "cough")), "row 2: the type is 'cough'"),
    ],
    ids=range(6),
)
def test_another_layout_gets_a_message_and_no_tables(tmp_path, data, message):
    (tmp_path / "a.zip").write_bytes(data)
    with pytest.raises(NonlexError, match=message):
        svc.prepare(tmp_path / "svc", source=str(tmp_path / "a.zip"))
    assert not list(tmp_path.rglob("*.csv"))


def test_a_damaged_download_is_fetched_anew(server, tmp_path):
    server.files["/a"] = svc_zip().replace(b"0.1,0.4", b"0.1,0.5")
    with pytest.raises(NonlexError, match="CRC"):
        svc.prepare(tmp_path, source=f"{server.address}/a")
    server.files["/a"] = svc_zip()
    svc.prepare(tmp_path, source=f"{server.address}/a")
    assert read_corpus(tmp_path).recordings[0].events[0].end == 0.4


@pytest.fixture
def mirror(server, shared):
    folder = shared / "ami-annotations"
    members = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.xml")}
    server.files["/AMICorpusAnnotations/ami_public_manual_1.6.2.zip"] = packed(members)
    minute = sound(60)
    for meeting in ("ES2002a", "EN2002b"):
        for channel in range(4):
            name = f"{meeting}/audio/{meeting}.Headset-{channel}.wav"
            server.files[f"/AMICorpusMirror/amicorpus/{name}"] = minute
    return server


@pytest.mark.parametrize("form", ["address", "archive", "folder"])
def test_ami_has_one_recording_for_each_headset(mirror, tmp_path, form):
    (tmp_path / "archive").write_bytes(packed({k[1:]: data for k, data in mirror.files.items()}))
    zipfile.ZipFile(tmp_path / "archive").extractall(tmp_path / "folder")
    source = mirror.address if form == "address" else str(tmp_path / form)
    ami.prepare(tmp_path / "ami", meetings=["es2002a", "EN2002b"], source=source)
    found = {recording.name: recording for recording in read_corpus(tmp_path / "ami").recordings}
    assert [recording.partition for recording in found.values()] == ["test"] * 4 + ["train"] * 4
    assert found["EN2002b.Headset-2"].speaker == "FEO072"
    assert found["EN2002b.Headset-3"].speaker == "MEE073"
    assert found["ES2002a.Headset-1"].events[0] == Event(55.98, 56.53, "filler")


@pytest.mark.parametrize("recipe", ["ami", "svc"])
def test_the_workflow_fetches_a_corpus_once_for_all_variants(mirror, tmp_path, recipe):
    mirror.files["/svc.zip"] = svc_zip()
    own = {
        "ami": f"ami={{source: '{mirror.address}', meetings: [ES2002a, EN2002b]}}",
        "svc": f"svc={{source: '{mirror.address}/svc.zip'}}",
    }
    for name in (recipe, "variant"):
        mirror.requests.clear()
        config = ["--config", f"corpus={recipe}", f"name={name}", own[recipe]]
        subprocess.run(
            [sys.executable, "-m", "nonlex", "run", "index", *config], cwd=tmp_path, check=True
        )
        assert bool(mirror.requests) == (name == recipe)
        index = Index.load(tmp_path / f"results/{name}/work/index.json")
        assert {r.partition for r in index.corpus.recordings} == {"train", "dev", "test"}


def test_ami_checks_its_meetings_before_it_fetches_audio(mirror, tmp_path):
    for meeting, message in (("ES9999", "no meeting"), ("ES2002", r"ES2002b\..\.words")):
        with pytest.raises(NonlexError, match=message):
            ami.prepare(tmp_path, meetings=["ES2002a", meeting], source=mirror.address)
    assert len(mirror.requests) == 1


def test_ami_s_default_meetings_cover_every_partition():
    assert set(map(ami.partition, ami.DEFAULT_MEETINGS)) == {"train", "dev", "test"}


def test_ami_s_labels_equal_those_of_the_excerpts(shared):
    def table(name):
        with (shared / "corpora/ami-excerpts" / name).open() as file:
            return list(csv.DictReader(file))

    meetings = ami.parse_xml(shared / "ami-annotations/corpusResources/meetings.xml")
    excerpts = {r.name: r for r in read_corpus(shared / "corpora/ami-excerpts").recordings}
    compared = 0
    for row in table("recordings.csv"):
        meeting, excerpt = row["meeting"], excerpts[row["recording"]]
        if meeting not in ("ES2002a", "ES2004a", "EN2002b"):
            continue
        offset_s, length_s = float(row["offset_s"]), soundfile.info(excerpt.path).duration
        ours = [
            Event(event.start - offset_s, event.end - offset_s, event.label)
            for speaker in meetings.find(f"*[@observation='{meeting}']")
            if speaker.get("global_name") in row["talkers"]
            for event in read_events(
                shared / f"ami-annotations/words/{meeting}.{speaker.get('nxt_agent')}.words.xml",
                1e4,
            )
        ]
        ours, theirs = (
            sorted(
                (round(e.start, 3), round(e.end, 3), e.label)
                for e in events
                if e.start > 0.002 and e.end < length_s - 0.002
            )
            for events in (ours, excerpt.events)
        )
        assert ours == theirs, excerpt.name
        compared += len(ours)
    assert compared == 235


def test_ami_s_untimed_and_cut_off_sounds_are_ignored(tmp_path):
    (tmp_path / "a.xml").write_text(
        '<root><w starttime="1" endtime="2">so</w><vocalsound type="laugh"/>'
        '<w starttime="4" endtime="5">Uh-huh</w><w starttime="9" endtime="11">um</w>'
        '<w starttime="12" endtime="13">uh</w></root>'
    )
    assert read_events(tmp_path / "a.xml", 10) == [
        Event(2, 4, "ignore"),
        Event(4, 5, "confirmation"),
        Event(9, 10, "ignore"),
    ]
