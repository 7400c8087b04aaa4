import json
import os
import resource
import shutil
import signal
import time

import pandas as pd

from nonlex.cli.pipeline import ROOT, completed

COLUMNS = {
    "corpus": "partition,label,events,frames",
    "gmm_grid": "label,features,components,median,eer,auc",
    "gmm_eer": "label,features,setting,components,median,eer_raw,eer",
    "fusion_eer": "label,input,features,setting,components,median,eer_raw,eer",
    "svm_grid": "features,c,epsilon,gamma,cv_accuracy,cv_auc",
    "svm_evaluation": "features,test_set,dimensions,tpr,fpr,auc",
    "svm_online": "features,accuracy,precision,recall,f1",
    "detectors": "label,detector,eer,auc,event_f1",
}


def kill_during(project, pattern):
    process = project.start("--cores", "2", start_new_session=True)
    os.set_blocking(process.stdout.fileno(), False)
    while not any(project.folder.glob(pattern)):
        assert process.poll() is None, "the run ended before it could be killed"
        process.stdout.buffer.read()
        time.sleep(0.01)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def test_the_demo_is_whole_and_survives_kills_and_a_damaged_cache(project):
    project.config |= {
        "corpus": "demo",
        "demo": {"recordings": 18, "speakers": 6, "faint_share": 0},
    }
    project.config["gmm"]["features"] = ["mfcc", "compare"]
    project.config["detectors"] = ["gmm"]
    whole = project.twin()
    whole.run("--cores", "1")
    assert "results/demo/report.html" in whole.output
    assert "Skipped laughter" in whole.output and "localrule" not in whole.output
    for name, columns in COLUMNS.items():
        table = pd.read_csv(whole.results / f"tables/{name}.csv")
        assert len(table) and table[columns.split(",")].notna().all(axis=None), name
    assert all("synthetic" in text or text.count("\n") == 1 for text in whole.tables().values())
    assert {path.stem for path in whole.results.glob("models/*.nonlex")} == {"gmm", "svm_online"}
    record = json.loads((whole.results / "run.json").read_text())
    assert record["config"]["gmm"]["components"] == [4]
    assert record["versions"]["pandas"] == pd.__version__

    project.results = project.folder / "results/demo"
    kill_during(project, "results/features/*/*/[0-9a-f]*.parquet")
    damaged = min(project.folder.glob("results/features/*/*/[0-9a-f]*.parquet"))
    damaged.write_bytes(damaged.read_bytes()[:500])
    kill_during(project, "results/demo/logs/report.log")
    project.run("--cores", "2", "--verbose")
    assert "localrule report" in project.output
    assert project.tables() == whole.tables()
    assert (project.results / "report.html").stat().st_size > 10_000
    fingerprint = json.loads((project.results / "run.json").read_text())["corpus"]["fingerprint"]
    assert fingerprint == record["corpus"]["fingerprint"]


def test_other_detectors_join_the_comparison_and_the_users_files_stay(finished, small_corpus):
    project, peer = finished, finished.folder / "peer.csv"
    events = pd.read_csv(small_corpus / "events.csv")
    events.to_csv(peer, index=False)
    mine = [project.results / name for name in ("figures/mine.png", "models/mine.nonlex")]
    for path in mine:
        path.parent.mkdir()
        path.write_text("mine")
    project.config |= {"compare": ["default", "peer.csv"], "report": {"examples": 1}}
    project.run("--cores", "2")
    table = pd.read_csv(project.results / "tables/detectors.csv").set_index(["detector", "label"])
    assert table.loc["peer", "event_f1"].tolist() == [1, 1]
    assert table.loc["default", "eer"].notna().all()
    pairs = pd.read_csv(project.results / "tables/detector_differences.csv")
    assert (
        pairs[["detector", "other", "measure"]].values.tolist()
        == [["default", "peer", "event_f1"]] * 2
    )
    ranked = pd.read_csv(project.results / "tables/ranking.csv").query("label == 'filler'")
    assert set(ranked["source"]) == {"detectors", "gmm_eer", "fusion_eer"}
    assert f"{ranked['eer'].min():.1f}" in project.output

    events.assign(label="filler").to_csv(peer, index=False)
    project.run("--cores", "2")
    assert project.jobs == {"compare/peer", "detector_tables", "ranking", "report"}
    assert [path.read_text() for path in mine] == ["mine"] * 2


def test_a_profile_decides_the_cores_and_otherwise_all_are_used():
    from snakemake.cli import parse_args

    def cores(*arguments):
        return parse_args(["--snakefile", str(ROOT / "Snakefile"), *completed(arguments)])[1].cores

    assert cores("--profile", str(ROOT / "profiles/slurm")) == 4
    assert cores("-kc3") == 3
    assert cores("-n", "--config", "corpus=-c") == cores("--cores", "all") >= 1


def test_mistakes_stop_the_run_with_their_cause(project, corpus, tmp_path):
    def refused(*arguments, **options):
        project.run("gmm_tables", "--cores", "1", *arguments, succeeds=False, **options)
        return project.output

    assert "'gmm.medians'" in refused("--config", "gmm={medians: [2]}")
    assert "Traceback" not in project.output
    assert "'detectors' is set on line 1 and again" in refused(comment="detectors: [gmm]\n")
    assert not (project.folder / "results").exists()

    audio = corpus / "audio/voice03_0001.wav"
    whole = audio.read_bytes()
    audio.write_bytes(b"no sound")
    assert "voice03_0001.wav" in refused().rpartition("nonlex: ")[2]
    audio.write_bytes(whole)

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    assert "Cannot write" in refused(preexec_fn=limit_file_size).rpartition("nonlex: ")[2]
    kept = set(project.extracted)
    project.run("gmm_tables", "--cores", "2")
    assert kept and not kept & set(project.extracted)

    elsewhere = shutil.copytree(corpus, tmp_path / "other/talks")
    assert "name=OTHER" in refused("--config", f"corpus={elsewhere}")
    project.results = project.folder / "results/other"
    project.run("index", "--cores", "1", "--config", f"corpus={elsewhere}", "name=other")
    assert project.rules == {"survey", "index"}


def test_jobs_submitted_to_a_cluster_give_the_same_tables(project, tmp_path):
    project.config["gmm"]["features"] = ["mfcc"]
    submit = tmp_path / "submit"
    submit.write_text(
        f'#!/bin/sh\necho "$1 $2 $3" >> "{tmp_path}/requests"\nsh "$4" >&2\necho $$\n'
    )
    submit.chmod(0o755)
    command = f"{submit} {{threads}} {{resources.mem_mb}} {{resources.runtime}}"
    cluster = ["--executor", "cluster-generic", "--cluster-generic-submit-cmd", command]
    project.run("gmm_tables", "--jobs", "9", "--seconds-between-status-checks", "1", *cluster)
    requests = pd.read_csv(tmp_path / "requests", sep=" ", header=None)
    assert len(requests) == 6
    assert (requests > 0).all(axis=None)
    local = project.twin()
    local.run("gmm_tables", "--cores", "2")
    assert project.tables() == local.tables()
