# bytelab: from raw text to results/<name>/report.html. config/README.md explains the settings.

from snakemake.exceptions import WorkflowError
from snakemake.utils import min_version

from bytelab.config.loading import from_snakemake
from bytelab.errors import UserError
from bytelab.pipeline.project import Project

min_version("9.13")

try:
    # As a module of another workflow, we get a config of our own, and its files are not ours to read.
    own_files = workflow.overwrite_configfiles if workflow.modifier.is_main_snakefile() else []
    project = Project(from_snakemake(config, own_files, workflow.config_settings.config))
    if not workflow.remote_exec:
        project.validate()
except UserError as error:
    raise WorkflowError(str(error)) from None

layout = project.layout


report: "workflow/report/workflow.rst"


wildcard_constraints:
    task="[0-9a-f]{16}",
    study="[a-z]+",


include: "workflow/rules/common.smk"


rule all:
    default_target: True
    input:
        layout.root / "report.html",
        # Named here too, or Snakemake would not redo what is lost or damaged behind a report that exists.
        [layout.summary(study) for study in project.config.study_names],
        [layout.figures(study) for study in project.config.study_names],
        [layout.tables(study) for study in project.config.study_names],
        [study_inputs(study) for study in project.config.study_names],


onerror:
    project.partial_report()


include: "workflow/rules/corpus.smk"
include: "workflow/rules/tokenize.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/measure.smk"
include: "workflow/rules/analyse.smk"
