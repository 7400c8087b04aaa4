import os
import shlex
import subprocess

import pytest
from bs4 import BeautifulSoup
from PIL import Image

from nonlex.pages import page
from nonlex.studies.report import gallery
from nonlex.studies.results import print_headline


def parsed(path):
    return BeautifulSoup(path.read_text("utf-8"), "html.parser")


def text(element):
    return " ".join(element.get_text().split())


def body_rows(soup, source):
    figures = [f for f in soup.select("figure.table") if f"tables/{source}.csv" in text(f)]
    return [
        [text(cell) for cell in row(["th", "td"])] for f in figures for row in f.select("tbody tr")
    ]


@pytest.fixture(scope="module")
def soup(full_report):
    return parsed(full_report)


def test_the_answer_is_taken_on_dev_and_admits_a_tie(soup):
    answer = text(soup.select_one(".answers article"))
    assert [text(each) for each in soup.select(".answers dl")] == [
        "Lowest frame EER (%) on dev 12.3 10.3\u201314.3 svm",
        "Highest event F1 on dev 0.800 0.700\u20130.900 gmm",
    ]
    assert (
        "No clear difference from gmm. On test, which had no part in the choice, it has 15.0"
        in answer
    )
    assert "best:" not in answer and "Too little" not in answer
    assert "50 events in 0.4 minutes from 8 speakers; train has 123 events" in answer


def test_a_clear_winner_is_named_but_never_one_that_learnt_from_dev(make_report, capsys):
    seen = {"name": "seen", "eer": 1.0, "f1": 0.99, "note": "not ranked: trained on 2 recordings"}
    peer = {"name": "peer", "f1": 0.6}
    path = make_report(
        [seen, peer, {"name": "svm", "eer": 12.0}, {"name": "gmm", "eer": 13.0, "f1": 0.5}]
    )
    own = parsed(path)
    answer = text(own.select_one(".answers article"))
    assert "best: svm" in answer and "No clear" not in answer
    assert "seen (EER (%) 1.0, Event F1 0.990) is not ranked" in answer
    assert [row[0].split()[-1] for row in body_rows(own, "detectors")] == [
        "svm",
        "gmm",
        "peer",
        "seen1",
    ]
    first, second = (text(title) for title in own.select("#gallery h3 span"))
    assert first == "svm: 2 false alarms, 2 misses, 1 partial hit, 2 hits"
    assert second == first.replace("svm", "peer")
    print_headline(path.parent)
    assert "is not ranked" in capsys.readouterr().out


def test_no_table_has_a_lower_eer_than_the_answer_explains(make_report):
    path = make_report(study={"eer": 9.0, "eer_rounds": [9.0] * 100}, examples=0)
    answer = text(parsed(path).select_one(".answers article"))
    assert "EER (%) on dev 9.0 22.0\u201328.0 GMM mfcc (4, 11) Clearly ahead" in answer
    assert "grid reaches an EER of 1.0, but at a setting picked on dev" in answer
    assert "svm has the lowest EER: nonlex detect" in answer


def test_the_command_survives_a_shell(soup, markup):
    words = shlex.split(soup.select_one(".answers pre").get_text())
    assert words == [
        "nonlex",
        "detect",
        "AUDIO",
        "--model",
        "my run/svm.nonlex",
        f"--labels={markup}",
    ]


def test_what_was_skipped_is_listed(soup, markup):
    assert [text(item) for item in soup.select("#omissions li")] == [
        "Skipped laughter: the corpus does not annotate it.",
        markup,
        "Skipped 1 row of gmm_grid: too few frames.",
    ]


def test_published_figures_stand_beside_ours(soup):
    assert body_rows(soup, "gmm_eer") == [
        ["mfcc selected", "4", "11", "30.0", "25.0 (22.0\u201328.0)", "0.800", "18.4", "10.3"]
    ]
    assert body_rows(soup, "fusion_eer")[0][-2:] == ["17.9", "12.4"]
    first, second = body_rows(soup, "svm_evaluation")
    assert first[-6:] == ["0.750", "30", "83.3\u201388.1", "91.9", "16.8", "0.93"]
    assert second[-1] == "0.750"
    origins = {text(cell) for cell in soup.select(".origin .published")}
    assert origins == {"Published, on SVC", "Published, on KOMPASS WOZ1"}


def test_speakers_keep_their_names(soup, markup):
    assert [row[0] for row in body_rows(soup, "svm_speakers")] == [markup, "007", "=1+1"]


def test_the_gallery_ranks_each_kind(soup):
    starts = {
        shelf["data-kind"]: [text(span).split()[0] for span in shelf.select("header span")]
        for shelf in soup.select(".cards")
    }
    assert starts == {
        "false alarm": ["0:10.00", "0:09.00"],
        "miss": ["0:05.00", "0:03.00"],
        "partial hit": ["0:07.60"],
        "hit": ["0:01.00", "0:02.00"],
    }


def test_spans_lie_where_the_events_are(soup):
    # The card runs from 6.6 s to 9 s.
    card = soup.select_one('[data-kind="partial hit"] .card')
    assert card.select_one(".detected i")["style"] == "left:41.7%;right:41.7%"
    assert card.select_one(".reference i")["style"] == "left:16.7%;right:41.7%"


def test_no_path_of_the_machine_is_shown(full_report):
    assert str(full_report.parent.parent) not in full_report.read_text("utf-8")


def test_every_figure_is_written_and_says_that_it_is_synthetic(soup, full_report, need_program):
    folder = full_report.with_name("figures")
    names = {figure["id"] for figure in soup.select("figure.figure")}
    assert len(names) == 8
    assert {p.name for p in folder.glob("[!.]*")} == {
        f"{n}.{x}" for n in names for x in ("pdf", "png")
    }
    assert "Synthetic corpus" in text(soup.header)
    for name in names:
        with Image.open(folder / f"{name}.png") as image:
            assert image.convert("L").getextrema() == (0, 255)
        command = [need_program("pdftotext"), folder / f"{name}.pdf", "-"]
        assert b"Synthetic audio" in subprocess.check_output(command)


def test_without_audio_nothing_of_the_sound_is_left(make_report):
    path = make_report(audio=False, size=(7, 2))
    html, own = path.read_text("utf-8"), parsed(path)
    assert "data:audio" not in html and "data:image/jpeg" not in html
    assert "contains audio" not in html and "ynthetic" not in text(own.main)
    assert len(own.select(".card .curve")) == 7 and not own.select(".play")
    assert "only 7 events and 2 speakers" in text(own.select_one(".answers"))


def test_many_examples_are_cut_to_the_budget(make_report, monkeypatch):
    monkeypatch.setattr(gallery, "MOST_CARDS", 4)
    own = parsed(make_report(examples=12))
    assert len(own.select(".card")) == 4
    assert "the most confident 1 of 2" in text(own.select_one("#gallery"))


@pytest.mark.parametrize("note", [None, "skipped: too few events"])
def test_a_run_without_scores_says_so(make_report, note, capsys):
    rows = [{"detector": "svm", "note": note}] * bool(note)
    path = make_report(rows)
    own = parsed(path)
    answer = text(own.select_one(".answers"))
    assert "No detector was scored" in answer and (note or "") in answer.lower()
    assert not own.select(".card, img") and "contains audio" not in text(own.header)
    assert all(own.select_one(link["href"]) for link in own.select("a"))
    assert list(path.with_name("figures").glob("[!.]*")) == []
    print_headline(path.parent)
    assert "No detector was scored" in capsys.readouterr().out


def test_the_headline_is_printed_only_for_a_current_report(make_report, capsys):
    path = make_report(synthetic=True, examples=0)
    print_headline(path.parent)
    printed = capsys.readouterr().out
    assert "12.3" in printed and "synthetic" in printed and printed.endswith(f"Report: {path}\n")
    os.utime(path, (0, 0))
    print_headline(path.parent)
    print_headline(path.with_name("absent"))
    assert capsys.readouterr().out == ""


def test_the_fingerprint_follows_the_templates(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "_TEMPLATES", tmp_path)
    (tmp_path / "page.css").write_text("a")
    before = page.template_fingerprint()
    (tmp_path / "page.css").write_text("b")
    assert page.template_fingerprint() != before
