"""From a labelled corpus to every table of Krikke and Truong (2013) and Brandt et al. (2017)."""

from snakemake.utils import min_version

min_version("9.5")

from nonlex.studies.plan import Plan, stopping_plainly
from nonlex.studies.results import print_headline
from nonlex.studies.workers import in_workers

# The rules' scripts share a process for each core, in place of starting one each.
script = in_workers(script)


# The defaults come first, so that the working folder's file need only hold what differs.
configfile: workflow.source_path("config/config.yaml")


if os.path.exists("config/config.yaml"):

    configfile: "config/config.yaml"


with stopping_plainly():
    plan = Plan(config, workflow.configfiles, workflow.current_basedir)
config.update(plan.config)

RESULTS = plan.results.path
logger.info(f"Results go to {RESULTS}.", extra={"results": RESULTS})
WORK = RESULTS / "work"
LOGS = RESULTS / "logs"
INDEX = WORK / "index.json"
# With conda deployment, jobs activate the environment made from environment.yml. Snakemake would
# call conda for a named environment even without it.
DEPLOYED = any(method.name == "CONDA" for method in workflow.deployment_settings.deployment_method)
ENV = config["conda_env"] if DEPLOYED else "../environment.yml"


wildcard_constraints:
    label="filler|laughter",
    features=r"[\w+]+",


rule all:
    input:
        RESULTS / "report.html",
    localrule: True


include: "rules/corpus.smk"
include: "rules/features.smk"
include: "rules/gmm.smk"
include: "rules/fusion.smk"
include: "rules/svm.smk"
include: "rules/detector.smk"
include: "rules/report.smk"


onstart:
    with stopping_plainly():
        plan.results.claim()
    if workflow.local_exec:
        # The limit on submissions is for clusters. It has the scheduler weigh all waiting jobs again
        # every second, once for each job that has finished.
        workflow.scheduler.job_rate_limiter = None
    for line in plan.skipped():
        logger.info(line)


onerror:
    print(plan.results.failures(), file=sys.stderr)


onsuccess:
    print_headline(RESULTS)
