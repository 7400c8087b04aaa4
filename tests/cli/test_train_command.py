import csv
import io

import pytest

import nonlex
from nonlex.cli.main import main


def test_it_writes_a_model_and_prints_scores(small_corpus, tmp_path, capsys):
    model = tmp_path / "mine.nonlex"
    command = ["train", str(small_corpus), "--output", str(model), "--family", "gmm"]
    assert main(command) == 0
    out, err = capsys.readouterr()
    rows = list(csv.DictReader(io.StringIO(out)))
    assert tuple(row["label"] for row in rows) == nonlex.load(model).labels
    assert all(float(row["auc"]) > 0.8 for row in rows)
    assert "synthetic" in err

    written = model.read_bytes()
    assert main(command) == 1
    assert "--force" in capsys.readouterr().err
    assert main([*command, "--force"]) == 0
    assert model.read_bytes() == written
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
