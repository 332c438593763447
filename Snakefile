# bytelab: from raw text to results/<name>/report.html. config/README.md explains the settings.

import re

from snakemake.exceptions import WorkflowError
from snakemake.utils import min_version

from bytelab.config.loading import from_snakemake
from bytelab.errors import UserError
from bytelab.pipeline.workflow import Workflow

min_version("9.13")

try:
    # As a module of another workflow, we get a config of our own, and its files are not ours to read.
    own_files = workflow.overwrite_configfiles if workflow.modifier.is_main_snakefile() else []
    settings = from_snakemake(config, own_files, workflow.config_settings.config)
    lab = Workflow(settings, workflow, lambda study, number: checkpoints.plan_round.get(study=study, round=number))
except UserError as error:
    raise WorkflowError(str(error)) from None

OUT = lab.layout.root
STUDIES = settings.study_names


report: "workflow/report/workflow.rst"


include: "workflow/rules/common.smk"


rule all:
    default_target: True
    input:
        OUT / "report.html",
        for_snakemakes_report,


for name in STUDIES:

    rule:
        name:
            name
        input:
            OUT / name / "summary.json",
            OUT / name / "captions.json",


onstart:
    lab.announce()


onerror:
    lab.partial_report()


include: "workflow/rules/corpus.smk"
include: "workflow/rules/tokenize.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/measure.smk"
include: "workflow/rules/shard.smk"
include: "workflow/rules/link.smk"
include: "workflow/rules/doctor.smk"
include: "workflow/rules/analyse.smk"
