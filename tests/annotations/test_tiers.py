"""TextGrids and ELAN files that are valid but unusual, and what an overwrite would lose."""

from xml.etree import ElementTree

import pytest
from praatio import textgrid as praatio
from pympi import Elan

from nonlex.annotations.events import Annotation, Event
from nonlex.annotations.formats import FORMATS, annotation_bytes, foreign_content, read_annotations
from nonlex.annotations.tiers import speaker_in_name
from nonlex.errors import NonlexError

TWO = [Event(1, 1.5, "filler"), Event(3, 3.5, "filler")]


def grid(*tiers):
    """The short form, from each tier's name and its intervals or points."""
    lines = [
        'File type = "ooTextFile"',
        'Object class = "TextGrid"',
        "",
        0,
        4,
        "<exists>",
        len(tiers),
    ]
    for name, *items in tiers:
        kind = "TextTier" if items and len(items[0]) == 2 else "IntervalTier"
        lines += [f'"{kind}"', f'"{name}"', 0, 4, len(items)]
        for *times, text in items:
            lines += [*times, '"' + text.replace('"', '""') + '"']
    return "".join(f"{line}\n" for line in lines)


def events(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return read_annotations(tmp_path / name)[0].events


@pytest.mark.parametrize(
    ("tiers", "more"),
    [
        ([("a", (1, 1, ""), (1, 1.5, "filler"), (3, 3.5, "filler"))], []),
        ([("a", (1, 1.5, "filler"), (1, 2, "x"), (3, 3.5, "filler"))], [Event(1, 2, "x")]),
        ([("a", (3, 3.5, "filler"), (1, 1.5, "filler"))], []),
        ([("a", (1, 1.5, "filler")), ("a", (3, 3.5, "filler")), ("empty",)], []),
        (
            [("a", (1, 1.5, "filler"), (3, 3.5, "filler")), ("p", (2, "x"), (2, "y"))],
            [Event(2, 2, "x"), Event(2, 2, "y")],
        ),
    ],
)
def test_no_annotation_of_a_textgrid_is_lost(tmp_path, tiers, more):
    assert events(tmp_path, "a.TextGrid", grid(*tiers)) == sorted(TWO + more)


@pytest.mark.parametrize(
    "text", ['an "IntervalTier"', "TextTier", "item [2]:\n xmin = 7", "! no comment", "<absent> 5"]
)
def test_a_label_is_never_taken_for_structure(tmp_path, text):
    short = grid((text.replace('"', ""), (0, 1, text), (1, 1.5, "filler"), (3, 3.5, "filler")))
    assert events(tmp_path, "a.TextGrid", short) == [Event(0, 1, text), *TWO]


@pytest.mark.parametrize("text", [grid(), grid().replace("<exists>\n0", "<absent>")])
def test_a_grid_with_no_tiers_has_no_events(tmp_path, text):
    assert events(tmp_path, "a.TextGrid", text) == []


def test_a_grid_whose_sizes_are_too_small_is_refused(tmp_path):
    text = grid(("a", (1, 1.5, "filler"))) + '3\n3.5\n"filler"\n'
    with pytest.raises(NonlexError, match="more in it than its sizes say"):
        events(tmp_path, "a.TextGrid", text)


def test_a_file_with_only_what_the_eaf_schema_requires_is_read(tmp_path):
    slots = zip("pqrs", (1000, 1500, 3000, 3500), strict=True)
    text = (
        '<ANNOTATION_DOCUMENT AUTHOR="" DATE="2024-01-01T00:00:00Z" VERSION="3.0">'
        "<LICENSE>CC0</LICENSE><HEADER><PROPERTY>x</PROPERTY></HEADER><TIME_ORDER>"
        + "".join(f'<TIME_SLOT TIME_SLOT_ID="{s}" TIME_VALUE="{ms}"/>' for s, ms in slots)
        + '</TIME_ORDER><TIER LINGUISTIC_TYPE_REF="t" TIER_ID="a"><!-- checked -->'
        + "".join(
            f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="{a}{b}" TIME_SLOT_REF1="{a}" '
            f'TIME_SLOT_REF2="{b}"><ANNOTATION_VALUE>filler</ANNOTATION_VALUE>'
            "</ALIGNABLE_ANNOTATION></ANNOTATION>"
            for a, b in ("pq", "rs")
        )
        + '</TIER><LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="t"/><CONSTRAINT STEREOTYPE="Included_In"/>'
        "</ANNOTATION_DOCUMENT>"
    )
    assert events(tmp_path, "a.eaf", text) == TWO


def test_elan_links_to_the_audio_from_where_the_file_is_saved(tmp_path):
    result = Annotation("é 1", TWO, audio=tmp_path / "audio/é 1#.wav")
    for path, relative in (("out/a.eaf", "../audio/é 1#.wav"), ("a.eaf", "./audio/é 1#.wav")):
        root = ElementTree.fromstring(annotation_bytes([result], "elan", tmp_path / path))
        assert root.find("HEADER/MEDIA_DESCRIPTOR").attrib == {
            "MEDIA_URL": f"file://{tmp_path}/audio/é 1#.wav",
            "MIME_TYPE": "audio/x-wav",
            "RELATIVE_MEDIA_URL": relative,
        }


def test_other_libraries_see_a_tier_for_each_speaker(tmp_path):
    result = Annotation("a", [Event(1, 2, "filler", None, "Ana"), Event(1, 3, "filler")], 4)
    (tmp_path / "a.eaf").write_bytes(annotation_bytes([result], "elan"))
    (tmp_path / "a.TextGrid").write_bytes(annotation_bytes([result], "textgrid"))
    eaf, name = Elan.Eaf(str(tmp_path / "a.eaf")), "filler (speaker Ana)"
    assert eaf.get_annotation_data_for_tier(name) == [(1000, 2000, "filler")]
    assert eaf.get_parameters_for_tier(name)["PARTICIPANT"] == "Ana"
    seen = praatio.openTextgrid(str(tmp_path / "a.TextGrid"), False)
    assert [(t.name, *map(tuple, t.entries)) for t in seen.tiers] == [
        (name, (1, 2, "filler")),
        ("filler", (1, 3, "filler")),
    ]


@pytest.mark.parametrize(
    ("tier", "speaker"),
    [
        *[(name, "Ana") for name in ("Ana", "Ana-words", "Ana - words", "tx@Ana", "Ana (text)")],
        *[(name, name) for name in ("Speaker 1", "SPEAKER_00", "Wordsworth")],
        *[(name, None) for name in ("words", "ORT-MAU", "default")],
    ],
)
def test_a_tier_s_name_may_say_who_speaks(tier, speaker):
    assert speaker_in_name(tier) == speaker


@pytest.mark.parametrize("name", FORMATS)
def test_a_result_holds_nothing_foreign(tmp_path, name):
    found = [Event(1, 2, "filler", 0.9, "Ana"), Event(1.5, 3, "filler", 0.8, "Ana")]
    result = Annotation("a", found, 4, channel=1, labels=["filler", "laughter"])
    (path := tmp_path / f"a{FORMATS[name].suffix}").write_bytes(annotation_bytes([result], name))
    assert foreign_content(path) is None


@pytest.mark.parametrize(
    ("name", "text", "lost"),
    [
        (
            "a.TextGrid",
            grid(("words", (0, 1, "so")), ("filler", (1, 2, "filler")), ("notes",)),
            "the tiers 'words', 'notes'",
        ),
        ("a.TextGrid", grid(("filler", (1, 2, "eee"))), "the tier 'filler'"),
        ("a.txt", "1\t2\teee\n", "the annotations 'eee'"),
        ("a.txt", "Good morning.", "contents that are not events"),
        ("a.csv", "start,end,label,score,note\n1,2,filler,1,x", "the column 'note'"),
        ("a.csv", "start,end,label,status\n1,2,filler,rejected", "the decisions of a review"),
    ],
)
def test_what_a_person_wrote_is_named(tmp_path, name, text, lost):
    (tmp_path / name).write_text(text)
    assert foreign_content(tmp_path / name) == lost
