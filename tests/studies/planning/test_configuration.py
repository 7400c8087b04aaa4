from dataclasses import asdict
from importlib import import_module

import pytest
import yaml

from nonlex.cli.pipeline import ROOT
from nonlex.errors import NonlexError
from nonlex.features.tracks import TRACKS
from nonlex.studies.krikke.design import FEATURES
from nonlex.studies.planning.configuration import checked
from nonlex.studies.planning.results import ResultsFolder
from nonlex.training.families import FAMILIES

SCHEMA = ROOT / "workflow/schemas/config.schema.yaml"
DEFAULTS = yaml.safe_load((ROOT / "config/config.yaml").read_text())


def test_the_shipped_files_are_valid_and_agree_with_the_code():
    assert checked(DEFAULTS, SCHEMA) == DEFAULTS
    paper = yaml.safe_load((ROOT / "config/paper.yaml").read_text())
    assert checked(paper, SCHEMA) == paper
    for name, settings in DEFAULTS["tracks"].items():
        assert settings.items() <= asdict(import_module(TRACKS[name].module).Settings()).items()
    assert set(DEFAULTS["gmm"]["features"]) == {name for sets in FEATURES.values() for name in sets}
    schema = yaml.safe_load(SCHEMA.read_text())
    assert set(schema["properties"]["detectors"]["items"]["enum"]) <= set(FAMILIES)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (
            {"gmm": {"component": [4]}},
            "'gmm.component' is not a setting. Did you mean 'components'",
        ),
        ({"gmm": {"medians": [1, 10]}}, "'gmm.medians': 10 is not an odd number"),
        ({"gmm": {"components": [2.5]}}, "'gmm.components'"),
        ({"gmm": {"components": []}}, "'gmm.components'"),
        ({"gmm": None}, "'gmm'"),
        ({"svm": {"solver": "libsvm"}}, "'svm.solver'"),
        ({"svm": {"gamma": ["nan"]}}, "'svm.gamma'"),
        ({"svm": {"c": [1, 1.0]}}, "'svm.c'"),
        ({"name": "../elsewhere"}, "'name'"),
        ({"seed": True}, "'seed'"),
    ],
)
def test_a_mistake_is_named(config, message):
    with pytest.raises(NonlexError, match=message):
        checked(config, SCHEMA)


def test_values_from_the_command_line_get_their_types():
    given = {"name": 2013, "svm": {"gamma": ["1e-3"], "c": ["5.0"]}, "report": {"audio": "false"}}
    typed = {"name": "2013", "report": {"audio": False}, "svm": {"c": [5], "gamma": [0.001]}}
    assert repr(checked(given, SCHEMA)) == repr(typed)


@pytest.mark.parametrize("name", ["..", "a/../../b", "{x}", ".hidden", "/"])
def test_no_corpus_name_leaves_the_results_folder(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = ResultsFolder(name, "place").path
    assert path.resolve().parent == tmp_path / "results"
    assert "{" not in path.name


def test_a_folder_serves_one_corpus_and_one_run_at_a_time(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    running = ResultsFolder("talks", "/a/talks")
    running.claim()
    with pytest.raises(NonlexError, match=r"/a/talks, not of /b/talks.*name=OTHER"):
        ResultsFolder("talks", "/b/talks")
    with pytest.raises(NonlexError, match="Another run"):
        ResultsFolder("talks", "/a/talks").claim()
