import pytest
import yaml

from nonlex.cli.pipeline import ROOT
from nonlex.errors import NonlexError
from nonlex.features.tracks import with_defaults
from nonlex.models.families import FAMILIES
from nonlex.studies.configuration import checked, refuse_repeated_keys
from nonlex.studies.krikke.design import FEATURES
from nonlex.studies.plan import compared

SCHEMA = ROOT / "workflow/schemas/config.schema.yaml"
DEFAULTS = yaml.safe_load((ROOT / "config/config.yaml").read_text())


def test_the_shipped_files_are_valid_and_agree_with_the_code():
    assert checked(DEFAULTS, SCHEMA) == DEFAULTS
    paper = yaml.safe_load((ROOT / "config/paper.yaml").read_text())
    assert checked(paper, SCHEMA) == paper
    for name, settings in DEFAULTS["tracks"].items():
        assert settings.items() <= with_defaults([name], {})[name].items()
    assert set(DEFAULTS["gmm"]["features"]) == {name for sets in FEATURES.values() for name in sets}
    assert set(DEFAULTS["detectors"]) <= set(FAMILIES)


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
    given["compare"] = "default"
    typed = {
        "compare": ["default"],
        "name": "2013",
        "report": {"audio": False},
        "svm": {"c": [5], "gamma": [0.001]},
    }
    assert repr(checked(given, SCHEMA)) == repr(typed)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("report:\n  audio: false\nseed: 1\nreport:\n  examples: 2\n", "'report' .* line 1 .* 4"),
        ("tracks:\n  vad: {hangover_s: 1, 'hangover_s': 2}\n", r"'tracks\.vad\.hangover_s'"),
        ('{"seed": 1,\n "seed": 2}', "'seed' .* line 1 .* line 2"),
    ],
)
def test_a_repeated_key_is_named_with_its_lines(tmp_path, text, message):
    (path := tmp_path / "config.yaml").write_text(text)
    with pytest.raises(NonlexError, match=message):
        refuse_repeated_keys([ROOT / "config/config.yaml", path])


def test_equal_keys_in_other_blocks_and_merges_are_no_repeats(tmp_path):
    (path := tmp_path / "config.yaml").write_text("a: &a {x: 1}\nb: {<<: *a, x: 2}\nc: &c {d: *c}")
    assert refuse_repeated_keys([path]) is None


def test_compared_detectors_are_named_after_their_files_and_kept_apart(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = ["peer.v2.csv", "gmm.csv", "a/out.csv", "b/out.csv", "é {x}.csv"]
    for path in map(tmp_path.joinpath, files):
        path.parent.mkdir(exist_ok=True)
        path.touch()
    entries = compared([*files, "a/", "default", "light"], ["gmm", "light"])
    assert [entry.name for entry in entries.values()] == [
        *("peer.v2", "gmm.csv", "a/out.csv", "b/out.csv", "é {x}", "a"),
        *("default", "bundled light"),
    ]
    assert [entry.is_model for entry in entries.values()] == [False] * 6 + [True] * 2
    assert not set("".join(entries)) & set("/{ é")
    for wrong, message in ((["absent.csv"], "no file or folder"), (["a", "./a"], "twice")):
        with pytest.raises(NonlexError, match=message):
            compared(wrong, [])
