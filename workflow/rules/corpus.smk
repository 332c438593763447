rule download:
    """Local, since compute nodes often have no internet."""
    input:
        needs("download"),
    output:
        touch(layout.receipt("download", "{task}")),
    log:
        layout.log("download", "{task}"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=STEP,
        task=task_file("download"),
    shell:
        "exec {params.step:q} build {params.task:q} --log {log:q}"


rule corpus:
    """Decode, deduplicate and split text into a byte store."""
    input:
        needs("corpus"),
    output:
        touch(layout.receipt("corpus", "{task}")),
    log:
        layout.log("corpus", "{task}"),
    conda:
        ENVIRONMENT
    resources:
        **project.resources("corpus"),
    params:
        step=STEP,
        task=task_file("corpus"),
    shell:
        "exec {params.step:q} build {params.task:q} --log {log:q}"


rule origins:
    """Which source document each passage of the test text comes from."""
    input:
        needs("origin"),
    output:
        touch(layout.receipt("origin", "{task}")),
    log:
        layout.log("origin", "{task}"),
    conda:
        ENVIRONMENT
    resources:
        **project.resources("origin"),
    params:
        step=STEP,
        task=task_file("origin"),
    shell:
        "exec {params.step:q} build {params.task:q} --log {log:q}"
