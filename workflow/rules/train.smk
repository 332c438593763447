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
    threads: project.threads("run")
    resources:
        **project.resources("run"),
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
        **project.resources("entropy"),
    params:
        step=STEP,
        task=task_file("entropy"),
    shell:
        "exec {params.step:q} build {params.task:q} --log {log:q}"


rule counting:
    """Count byte n-grams, as a yardstick for the byte model."""
    input:
        needs("counting"),
    output:
        touch(layout.receipt("counting", "{task}")),
    log:
        layout.log("counting", "{task}"),
    conda:
        ENVIRONMENT
    resources:
        **project.resources("counting"),
    params:
        step=STEP,
        task=task_file("counting"),
    shell:
        "exec {params.step:q} build {params.task:q} --log {log:q}"
