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
        runtime=project.resource("vocabulary", "runtime"),
        mem_mb=project.resource("vocabulary", "mem_mb"),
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
        runtime=project.resource("segmentation", "runtime"),
        mem_mb=project.resource("segmentation", "mem_mb"),
    params:
        step=STEP,
        task=task_file("segmentation"),
    shell:
        "exec {params.step:q} build {params.task:q} --log {log:q}"
