rule vocabulary:
    """Learn a vocabulary."""
    input:
        needs("vocabulary"),
    output:
        touch(layout.receipt("vocabulary", "{task}")),
    log:
        layout.log("vocabulary", "{task}"),
    conda:
        ENVIRONMENT
    resources:
        **project.resources("vocabulary"),
    params:
        step=STEP,
        task=task_file("vocabulary"),
    shell:
        "exec {params.step:q} build {params.task:q} --log {log:q}"


rule segmentation:
    """Split a whole corpus into subwords or patches."""
    input:
        needs("segmentation"),
    output:
        touch(layout.receipt("segmentation", "{task}")),
    log:
        layout.log("segmentation", "{task}"),
    conda:
        ENVIRONMENT
    resources:
        **project.resources("segmentation"),
    params:
        step=STEP,
        task=task_file("segmentation"),
    shell:
        "exec {params.step:q} build {params.task:q} --log {log:q}"
