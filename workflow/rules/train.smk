TRIAL = "{study}/trials/{arm}"


rule trial:
    """Make sure that a user's intervention changes something, before its study trains."""
    input:
        corpus=lab.needs(TRIAL, "corpora"),
        segmentations=lab.needs(TRIAL, "segmentations"),
    output:
        folder=directory(OUT / TRIAL),
        record=OUT / TRIAL / "record.json",
    log:
        OUT / f"logs/{TRIAL}.log",
    wildcard_constraints:
        study=STUDY,
        arm=PART,
    conda:
        ENVIRONMENT
    resources:
        **lab.resources(TRIAL),
    params:
        step=STEP,
        job=lab.job_file(TRIAL),
    shell:
        "exec {params.step:q} build {params.job:q} --log {log:q}"


MODEL = "{study}/models/{arm}/seed-{seed}"


rule train:
    """Train a model. If it is a short run, the job trains other short ones that are asked for too."""
    input:
        corpus=lab.needs(MODEL, "corpora"),
        segmentations=lab.needs(MODEL, "segmentations"),
    output:
        folder=directory(OUT / MODEL),
        weights=OUT / MODEL / "model.safetensors",
        record=OUT / MODEL / "record.json",
    log:
        OUT / f"logs/{MODEL}.log",
    wildcard_constraints:
        study=STUDY,
        arm=PART,
        seed=r"\d+",
    conda:
        ENVIRONMENT
    threads: lab.threads(MODEL)
    resources:
        **lab.resources(MODEL),
    params:
        step=STEP,
        job=lab.job_file(MODEL),
    shell:
        "exec {params.step:q} build {params.job:q} --log {log:q}"


ENTROPIES = "entropies/{corpus}"


rule entropies:
    """Score each byte of a corpus with a trained byte model."""
    input:
        model=lab.needs(ENTROPIES, "models"),
        shards=lab.needs(ENTROPIES, "shards"),
    output:
        folder=directory(OUT / ENTROPIES),
        record=OUT / ENTROPIES / "record.json",
    log:
        OUT / f"logs/{ENTROPIES}.log",
    wildcard_constraints:
        corpus=PART,
    conda:
        ENVIRONMENT
    resources:
        **lab.resources(ENTROPIES),
    params:
        step=STEP,
        job=lab.job_file(ENTROPIES),
    shell:
        "exec {params.step:q} build {params.job:q} --log {log:q}"


COUNTING = "{study}/countings/{point}"


rule counting:
    """Count byte n-grams, as a yardstick for the byte model."""
    input:
        corpus=lab.needs(COUNTING),
    output:
        folder=directory(OUT / COUNTING),
        record=OUT / COUNTING / "record.json",
    log:
        OUT / f"logs/{COUNTING}.log",
    wildcard_constraints:
        study=STUDY,
        point=PART,
    conda:
        ENVIRONMENT
    resources:
        **lab.resources(COUNTING),
    params:
        step=STEP,
        job=lab.job_file(COUNTING),
    shell:
        "exec {params.step:q} build {params.job:q} --log {log:q}"
