import csv
import io
import shutil

import pytest

import nonlex
from nonlex.cli.main import main


def test_it_writes_a_model_and_prints_scores(small_corpus, tmp_path, capsys):
    model = tmp_path / "mine.nonlex"
    command = ["train", str(small_corpus), "--output", str(model)]
    assert main(command) == 0
    out, err = capsys.readouterr()
    rows = list(csv.DictReader(io.StringIO(out)))
    assert {row["label"] for row in rows} == set(nonlex.load(model).labels)
    for row in rows:
        new, old = (
            sum(float(row[f"{p}{m}_f1"]) for m in ("collar", "overlap")) for p in ("", "bundled_")
        )
        assert new >= old if row["model"] == "new" else new <= old
    assert "synthetic" in err
    assert "Fitting filler" in err

    written = model.read_bytes()
    assert main(command) == 1
    assert "--force" in capsys.readouterr().err
    assert main([*command, "--force"]) == 0
    assert model.read_bytes() == written
    assert list(tmp_path.iterdir()) == [model]


@pytest.mark.parametrize("name", ["events.csv", "recordings.csv", "*/*.*"])
def test_no_input_is_replaced_even_with_force(name, small_corpus, tmp_path, capsys):
    corpus = shutil.copytree(small_corpus, tmp_path / "corpus")
    target = next(corpus.glob(name))
    before = target.read_bytes()
    assert main(["train", str(corpus), "--output", str(target), "--force"]) == 1
    assert "one of the inputs" in capsys.readouterr().err
    assert target.read_bytes() == before


def test_a_file_that_appears_meanwhile_stays(small_corpus, tmp_path, capsys, monkeypatch):
    model = tmp_path / "mine.nonlex"

    def train(*args, **options):
        model.write_text("another's")
        return nonlex.load()

    monkeypatch.setattr("nonlex.training.train.train", train)
    assert main(["train", str(small_corpus), "--output", str(model)]) == 1
    assert "exists already" in capsys.readouterr().err
    assert model.read_text() == "another's"
    assert list(tmp_path.iterdir()) == [model]


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--family", "forest"], "Choose from network"),
        (["--family", "gmm", "--encoder", "openai/whisper-base"], "uses no encoder"),
        (["--seed", "-1"], "negative"),
        (["--output", "."], "is a folder"),
    ],
)
def test_bad_arguments_leave_no_file(extra, message, small_corpus, tmp_path, capsys):
    assert main(["train", str(small_corpus), "--output", str(tmp_path / "model"), *extra]) == 1
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
