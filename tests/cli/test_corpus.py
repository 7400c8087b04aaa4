import csv
import sys

import pytest

from nonlex.cli.main import main
from nonlex.cli.output import print_rows
from nonlex.corpora.demo import generate


def test_the_summary_agrees_with_the_corpus_s_own_description(shared, capsys):
    assert main(["corpus", str(shared / "corpora/ami-excerpts")]) == 0
    rows = csv.DictReader(capsys.readouterr().out.splitlines())
    whole = {row["name"]: row for row in rows if row["partition"] == "all"}
    counts = [whole[label]["events"] for label in ("filler", "laughter", "confirmation")]
    assert counts == ["172", "73", "39"]
    assert whole["ami-excerpts"]["recordings"] == "54"
    assert float(whole["ami-excerpts"]["seconds"]) / 60 == pytest.approx(38.1, abs=0.05)


@pytest.mark.parametrize("terminal", [False, True])
def test_every_problem_and_unmapped_spelling_is_shown(tmp_path, capsys, monkeypatch, terminal):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    generate(tmp_path, seed=0, recordings=2)
    rows = ["recording,start,end,label", "voice00_0000,1,2,erm", *["voice00_0000,2,1,uh"] * 15]
    (tmp_path / "events.csv").write_text("\n".join(rows))
    (tmp_path / "audio/voice01_0000.wav").unlink()
    assert main(["corpus", str(tmp_path), "--spellings", "filler=uh"]) == 1
    out, err = capsys.readouterr()
    assert "erm" in out
    for expected in ("row 17:", "no file audio/voice01", "synthetic", "16 problems found"):
        assert expected in err


def test_users_text_commands_neither_a_terminal_nor_a_spreadsheet(capsys, monkeypatch):
    rows = [("=[red]x:smile:\x1b[2J", -0.5, None)]
    print_rows(("a", "b", "c"), rows, "title")
    assert capsys.readouterr().out == "a,b,c\n'=[red]x:smile:\x1b[2J,-0.5,\n"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    print_rows(("a", "b", "c"), rows, "[/title]")
    out = capsys.readouterr().out
    assert r"=[red]x:smile:\x1b[2J" in out
    assert "[/title]" in out
