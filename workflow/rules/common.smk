from snakemake.settings.types import DeploymentMethod

from bytelab.pipeline.repairs import keep_one_wake_up, notice_cancelled_jobs

keep_one_wake_up()
notice_cancelled_jobs()

ENVIRONMENT = "../../envs/conda.yaml"
STEP = project.step_command(in_conda=DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method)


def task_file(kind):
    return lambda wildcards: layout.task(kind, wildcards.task)


def needs(kind):
    # Ids say what is out of date, so times are ignored.
    return lambda wildcards: [ancient(receipt) for receipt in project.needs(kind, wildcards.task)]


def round_inputs(wildcards):
    # Not ancient: Snakemake would stop here when it repeats a finished job, and call the workflow done.
    return project.needs("round", wildcards.task)


def study_inputs(study=None):
    return lambda wildcards: project.study_inputs(study or wildcards.study, await_round, is_real())


def is_real():
    # --dag, --summary and the like have no executor.
    return workflow.executor_plugin is not None and not workflow.dryrun


def await_round(task):
    checkpoints.plan_round.get(task=task)


def study_code(*patterns):
    return lambda wildcards: project.sources(*(pattern.format(study=wildcards.study) for pattern in patterns))


def analysis_code(wildcards):
    every = project.sources(f"studies/{wildcards.study}/*.py", "studies/*.py", "stats/*.py", "pipeline/results.py")
    return [path for path in every if not path.endswith("figures.py")]


def results_folder(wildcards):
    return layout.root
