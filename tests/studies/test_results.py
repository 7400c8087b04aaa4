import os
from pathlib import Path

import pytest

from nonlex.errors import NonlexError
from nonlex.studies.results import ResultsFolder, publish


@pytest.fixture(autouse=True)
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(**texts):
    for name, text in texts.items():
        Path(name).write_text(text)
    return {f"{name}.png": Path(name) for name in texts}


def contents(folder):
    return {path.name: path.read_text() for path in folder.glob("[!.]*")}


@pytest.mark.parametrize("name", ["..", "a/../../b", "{x}", ".hidden", "/"])
def test_no_corpus_name_leaves_the_results_folder(name, tmp_path):
    path = ResultsFolder(name, "place").path
    assert path.resolve().parent == tmp_path / "results"
    assert "{" not in path.name


def test_a_folder_serves_one_corpus_and_one_run_at_a_time():
    running = ResultsFolder("talks", "/a/talks")
    running.claim()
    with pytest.raises(NonlexError, match=r"/a/talks, not of /b/talks.*name=OTHER"):
        ResultsFolder("talks", "/b/talks")
    with pytest.raises(NonlexError, match="Another run"):
        ResultsFolder("talks", "/a/talks").claim()


def test_a_users_file_under_one_of_our_names_is_not_taken_over():
    results = ResultsFolder("talks", "place")
    results.path.mkdir(parents=True)
    (page := results.path / "report.html").write_text("mine")
    with pytest.raises(NonlexError, match=r"report\.html.*name=OTHER"):
        results.refuse_foreign([results.path / "run.json", page])
    results.claim()
    results.refuse_foreign([page])


def test_results_from_a_backup_count_as_unrecorded():
    results = ResultsFolder("talks", "place")
    results.claim()
    backup, since = (results.path / "work/last_run").read_bytes(), results.recorded_since()
    os.utime(since, (0, 0))
    results.claim()
    assert results.recorded_since().stat().st_mtime == 0
    (results.path / "work/last_run").write_bytes(backup)
    assert results.recorded_since().stat().st_mtime > 0


def test_publishing_removes_only_its_own_unchanged_files():
    folder = Path("figures")
    publish(folder, written(kept="1", dropped="2", edited="3"))
    (folder / "mine.png").write_text("mine")
    (folder / "edited.png").write_text("retouched")
    publish(folder, written(kept="4"))
    assert contents(folder) == {"kept.png": "4", "mine.png": "mine", "edited.png": "retouched"}
    with pytest.raises(NonlexError, match=r"mine\.png"):
        publish(folder, written(kept="5", mine="6"))
    assert contents(folder)["mine.png"] == "mine"


def test_a_folder_that_the_first_release_filled_is_taken_over():
    (folder := Path("figures")).mkdir()
    for second, name in enumerate(["a.png", "b.png", ".snakemake_timestamp", "mine.png"]):
        (folder / name).write_text("old")
        os.utime(folder / name, (second, second))
    publish(folder, written(a="new"))
    assert contents(folder) == {"a.png": "new", "mine.png": "old"}
