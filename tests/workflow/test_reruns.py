"""After each change, exactly the right jobs run, and the tables are those of a clean run."""

import os
import shutil

import soundfile

from nonlex.cli.pipeline import ROOT

TRACKS = ["audible", "formants", "mfcc", "mfcc13", "vad"]
TRAINING = {"gmm_fit", "svm_search", "gmm_tables", "fusion_table", "svm_tables"}


def edit(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new, 1))


def changed(project, before):
    assert before != project.tables()
    return project.tables()


def test_changes_to_the_grids(finished):
    project = finished
    tables = project.tables()

    project.run(comment="# A remark.\n")
    assert not project.jobs and project.output == "Nothing to be done.\n"

    project.config["gmm"]["medians"].append(21)
    project.config["fusion"]["inputs"].append("lls")
    project.run()
    assert project.rules == {"gmm_metrics", "gmm_tables", "fusion", "fusion_table"}
    tables = changed(project, tables)

    project.config["gmm"]["components"].append(2)
    project.config["svm"]["gamma"].append(0.005)
    project.run()
    assert project.fitted == {"mfcc/2", "specdist/2"}
    assert {job for job in project.jobs if job.startswith("svm_search")} == {
        *("svm_search/mfcc13/1/0.005", "svm_search/mfcc13/2/0.005"),
    }
    assert not project.rules & {"survey", "extract", "index", "gmm_matrix"}
    tables = changed(project, tables)

    project.config["gmm"]["components"].remove(4)
    project.config["gmm"]["features"].remove("specdist")
    project.config["svm"]["gamma"].remove(0.05)
    project.run()
    scoring = {"gmm_metrics", "fusion", "svm_test"}
    assert project.rules == scoring | {"gmm_tables", "fusion_table", "svm_tables"}
    assert changed(project, tables) == project.clean_tables()


def test_changes_to_the_corpus(project, corpus):
    project.run()
    assert project.extracted == sorted(TRACKS * 18)
    tables = project.tables()

    edit(corpus / "events.csv", "filler", "confirmation")
    edit(corpus / "recordings.csv", "voice00,train", "voice99,dev")
    project.run()
    assert project.rules >= TRAINING
    assert project.fitted == {"mfcc/4", "specdist/4"}
    assert not project.rules & {"survey", "extract"}
    tables = changed(project, tables)

    shutil.rmtree(project.folder / ".snakemake")
    edit(corpus / "events.csv", "filler", "laughter")
    project.run()
    assert project.rules >= TRAINING and not project.extracted
    tables = changed(project, tables)

    replaced = corpus / "audio/voice02_0000.wav"
    samples, rate = soundfile.read(replaced)
    state = replaced.stat()
    soundfile.write(replaced, samples[::-1], rate)
    os.utime(replaced, ns=(state.st_atime_ns, state.st_mtime_ns))
    soundfile.write(corpus / "audio/é {new}. take.wav", samples / 2, rate)
    with (corpus / "recordings.csv").open("a", encoding="utf-8") as table:
        table.write("../é {new}. take,audio/é {new}. take.wav,voice02,train\n")
    project.run()
    assert project.extracted == sorted(TRACKS * 2)
    assert project.rules >= TRAINING
    assert project.fitted == {"mfcc/4", "specdist/4"}
    assert changed(project, tables) == project.clean_tables()


def test_changes_to_an_extractor(finished, tmp_path):
    project = finished
    tables = project.tables()

    install = tmp_path / "reinstalled"
    for name in ("src", "rules", "workflow", "config", "profiles"):
        shutil.copytree(ROOT / name, install / name, copy_function=shutil.copyfile)
    for name in ("Snakefile", "environment.yml"):
        shutil.copyfile(ROOT / name, install / name)
    project.source = install / "src"
    extractor = install / "src/nonlex/features/praat.py"
    edit(extractor, "import numpy as np", "import numpy as np  # A remark.")
    project.run()
    assert not project.jobs

    def only_formants_and_their_users_ran():
        assert project.extracted == ["formants"] * 18
        return project.jobs == {
            *("extract/formants/0", "gmm_matrix/specdist", "gmm_fit/filler/specdist"),
            *("gmm_metrics/filler/specdist", "fusion/filler/llr/mfcc+specdist"),
            *("gmm_tables", "fusion_table"),
        }

    project.config["tracks"] = {"formants": {"ceiling_hz": 5000}}
    project.run()
    assert only_formants_and_their_users_ran()
    tables = changed(project, tables)

    # An upgrade of Parselmouth, as far as its recorded version goes.
    (upgraded := install / "src/praat_parselmouth-99.dist-info").mkdir()
    (upgraded / "METADATA").write_text("Name: praat-parselmouth\nVersion: 99\n")
    project.run()
    assert only_formants_and_their_users_ran()

    edit(extractor, "HOP_S, 5,", "HOP_S, 4,")
    project.run()
    assert only_formants_and_their_users_ran()
    assert changed(project, tables) == project.clean_tables()


def test_a_generated_corpus_follows_its_settings_without_snakemakes_records(project):
    project.config |= {"corpus": "demo", "demo": {"recordings": 6}}
    project.results = project.folder / "results/demo"
    project.run("index")
    edit(project.results / "corpus/events.csv", "filler", "laughter")
    shutil.rmtree(project.folder / ".snakemake")
    project.run("index")
    assert project.rules == {"survey", "index"}
    shutil.rmtree(project.folder / ".snakemake")
    project.run("index", "--config", "seed=1", "--config", "dev_share=0.4")
    assert project.rules == {"recipe", "survey", "index"}
