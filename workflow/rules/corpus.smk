DOWNLOAD = "downloads/{source}"


rule download:
    """Fetch a source. This runs locally, since compute nodes often have no internet."""
    input:
        shards=lab.needs(DOWNLOAD),
    output:
        folder=directory(OUT / DOWNLOAD),
        record=OUT / DOWNLOAD / "record.json",
    log:
        OUT / f"logs/{DOWNLOAD}.log",
    wildcard_constraints:
        source=PART,
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=STEP,
        job=lab.job_file(DOWNLOAD),
    shell:
        "exec {params.step:q} build {params.job:q} --log {log:q}"


CORPUS = "corpora/{corpus}"


rule corpus:
    """Decode, deduplicate and split text, or mix other corpora."""
    input:
        download=lab.needs(CORPUS, "downloads"),
        parts=lab.needs(CORPUS, "corpora"),
        shards=lab.needs(CORPUS, "shards"),
    output:
        folder=directory(OUT / CORPUS),
        text=OUT / CORPUS / "text.bin",
        record=OUT / CORPUS / "record.json",
    log:
        OUT / f"logs/{CORPUS}.log",
    wildcard_constraints:
        corpus=PART,
    conda:
        ENVIRONMENT
    resources:
        **lab.resources(CORPUS),
    params:
        step=STEP,
        job=lab.job_file(CORPUS),
    shell:
        "exec {params.step:q} build {params.job:q} --log {log:q}"


ORIGINS = "origins/{corpus}"


rule origins:
    """Find the source document of each passage of the test text."""
    input:
        corpus=lab.needs(ORIGINS),
    output:
        folder=directory(OUT / ORIGINS),
        record=OUT / ORIGINS / "record.json",
    log:
        OUT / f"logs/{ORIGINS}.log",
    wildcard_constraints:
        corpus=PART,
    conda:
        ENVIRONMENT
    resources:
        **lab.resources(ORIGINS),
    params:
        step=STEP,
        job=lab.job_file(ORIGINS),
    shell:
        "exec {params.step:q} build {params.job:q} --log {log:q}"
