rule train:
    """Train one run, or several short ones in one process."""
    input:
        needs("run"),
    output:
        touch(layout.receipt("run", "{task}")),
    log:
        layout.log("run", "{task}"),
    conda:
        ENVIRONMENT
    resources:
        runtime=project.resource("run", "runtime"),
        mem_mb=project.resource("run", "mem_mb"),
        gpu=project.resource("run", "gpus"),
    params:
        step=STEP,
        task=task_file("run"),
    shell:
        "exec {params.step:q} build {params.task:q} --log {log:q}"


rule entropies:
    """Score a corpus with a trained byte model."""
    input:
        needs("entropy"),
    output:
        touch(layout.receipt("entropy", "{task}")),
    log:
        layout.log("entropy", "{task}"),
    conda:
        ENVIRONMENT
    resources:
        runtime=project.resource("entropy", "runtime"),
        mem_mb=project.resource("entropy", "mem_mb"),
        gpu=project.resource("entropy", "gpus"),
    params:
        step=STEP,
        task=task_file("entropy"),
    shell:
        "exec {params.step:q} build {params.task:q} --log {log:q}"
