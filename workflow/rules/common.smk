import json
import sys

from snakemake.settings.types import DeploymentMethod

from bytelab.pipeline.workflow import step_command

ENVIRONMENT = "../../envs/conda.yaml"
STEP = step_command(in_conda=DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method)
# Each rule's own, since constraints for the whole workflow would bind the rules of one that imports ours.
PART = "[^/]+"
STUDY = "|".join(map(re.escape, STUDIES))


def for_snakemakes_report(wildcards):
    is_wanted = any(word.startswith("--report") for word in sys.argv)
    return [OUT / study / folder for study in STUDIES for folder in ("tables", "figures") if is_wanted]


def results_folder(wildcards):
    return OUT
