MEASURE = "{study}/measures/{point}"


rule measure:
    """Take a measure of trained models."""
    input:
        models_and_text=lab.needs(MEASURE),
    output:
        folder=directory(OUT / MEASURE),
        record=OUT / MEASURE / "record.json",
    log:
        OUT / f"logs/{MEASURE}.log",
    wildcard_constraints:
        study=STUDY,
        point=PART,
    conda:
        ENVIRONMENT
    resources:
        **lab.resources(MEASURE),
    params:
        step=STEP,
        job=lab.job_file(MEASURE),
    shell:
        "exec {params.step:q} build {params.job:q} --log {log:q}"


SCORE = "{study}/scores/{point}"


rule score:
    """Score a tokenizer on the intrinsic suite."""
    input:
        tokenizer=lab.needs(SCORE, "tokenizers"),
        text=lab.needs(SCORE, "corpora", "origins", "downloads"),
    output:
        folder=directory(OUT / SCORE),
        record=OUT / SCORE / "record.json",
    log:
        OUT / f"logs/{SCORE}.log",
    wildcard_constraints:
        study=STUDY,
        point=PART,
    conda:
        ENVIRONMENT
    resources:
        **lab.resources(SCORE),
    params:
        step=STEP,
        job=lab.job_file(SCORE),
    shell:
        "exec {params.step:q} build {params.job:q} --log {log:q}"


COMPRESSION = "{study}/compressions/{point}"


rule compression:
    """Count a tokenizer's tokens on seen and unseen text."""
    input:
        tokenizer=lab.needs(COMPRESSION, "tokenizers"),
        text=lab.needs(COMPRESSION, "corpora", "origins", "entropies"),
    output:
        folder=directory(OUT / COMPRESSION),
        record=OUT / COMPRESSION / "record.json",
    log:
        OUT / f"logs/{COMPRESSION}.log",
    wildcard_constraints:
        study=STUDY,
        point=PART,
    conda:
        ENVIRONMENT
    resources:
        **lab.resources(COMPRESSION),
    params:
        step=STEP,
        job=lab.job_file(COMPRESSION),
    shell:
        "exec {params.step:q} build {params.job:q} --log {log:q}"


SAMPLE = "{study}/samples/{point}"


rule sample:
    """Split one sentence under each segmentation."""
    input:
        segmentations=lab.needs(SAMPLE),
    output:
        folder=directory(OUT / SAMPLE),
        record=OUT / SAMPLE / "record.json",
    log:
        OUT / f"logs/{SAMPLE}.log",
    wildcard_constraints:
        study=STUDY,
        point=PART,
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=STEP,
        job=lab.job_file(SAMPLE),
    shell:
        "exec {params.step:q} build {params.job:q} --log {log:q}"


PREMIUM = "{study}/premiums/{point}"


rule premium:
    """Count a tokenizer's tokens for each language of a parallel text."""
    input:
        tokenizer=lab.needs(PREMIUM, "tokenizers"),
        text=lab.needs(PREMIUM, "downloads"),
    output:
        folder=directory(OUT / PREMIUM),
        record=OUT / PREMIUM / "record.json",
    log:
        OUT / f"logs/{PREMIUM}.log",
    wildcard_constraints:
        study=STUDY,
        point=PART,
    conda:
        ENVIRONMENT
    resources:
        **lab.resources(PREMIUM),
    params:
        step=STEP,
        job=lab.job_file(PREMIUM),
    shell:
        "exec {params.step:q} build {params.job:q} --log {log:q}"


PARITY = "{study}/parities/{language}"


rule parity:
    """Measure the byte lengths of a parallel text."""
    input:
        downloads=lab.needs(PARITY),
    output:
        folder=directory(OUT / PARITY),
        record=OUT / PARITY / "record.json",
    log:
        OUT / f"logs/{PARITY}.log",
    wildcard_constraints:
        study=STUDY,
        language=PART,
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=STEP,
        job=lab.job_file(PARITY),
    shell:
        "exec {params.step:q} build {params.job:q} --log {log:q}"
