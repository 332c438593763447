rule score:
    """The intrinsic suite."""
    input:
        needs("score"),
    output:
        touch(layout.receipt("score", "{task}")),
    log:
        layout.log("score", "{task}"),
    conda:
        ENVIRONMENT
    resources:
        **project.resources("score"),
    params:
        step=STEP,
        task=task_file("score"),
    shell:
        "exec {params.step:q} build {params.task:q} --log {log:q}"


rule compression:
    """Token counts on seen and unseen text."""
    input:
        needs("compression"),
    output:
        touch(layout.receipt("compression", "{task}")),
    log:
        layout.log("compression", "{task}"),
    conda:
        ENVIRONMENT
    resources:
        **project.resources("compression"),
    params:
        step=STEP,
        task=task_file("compression"),
    shell:
        "exec {params.step:q} build {params.task:q} --log {log:q}"


rule sample:
    """One sentence under each segmentation."""
    input:
        needs("sample"),
    output:
        touch(layout.receipt("sample", "{task}")),
    log:
        layout.log("sample", "{task}"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=STEP,
        task=task_file("sample"),
    shell:
        "exec {params.step:q} build {params.task:q} --log {log:q}"


rule parity:
    """Byte lengths of a parallel text."""
    input:
        needs("parity"),
    output:
        touch(layout.receipt("parity", "{task}")),
    log:
        layout.log("parity", "{task}"),
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=STEP,
        task=task_file("parity"),
    shell:
        "exec {params.step:q} build {params.task:q} --log {log:q}"
