# A large download, corpus, set of entropies or segmentation is scattered over these jobs. Its own rule gathers them.

SHARD = "shards/{whole}/{shard}"
K_OF_N = r"\d+-of-\d+"


rule shard:
    """Read, score or split one part of a large text."""
    input:
        text_and_tools=lab.needs(SHARD),
    output:
        folder=directory(OUT / SHARD),
        record=OUT / SHARD / "record.json",
    log:
        OUT / f"logs/{SHARD}.log",
    wildcard_constraints:
        whole=f"(corpora|entropies|segmentations/{PART})/{PART}",
        shard=K_OF_N,
    conda:
        ENVIRONMENT
    resources:
        **lab.resources(SHARD),
    params:
        step=STEP,
        job=lab.job_file(SHARD),
    shell:
        "exec {params.step:q} build {params.job:q} --log {log:q}"


rule download_shard:
    """Fetch some files of a large data set."""
    input:
        nothing=lab.needs(SHARD),
    output:
        folder=directory(OUT / SHARD),
        record=OUT / SHARD / "record.json",
    log:
        OUT / f"logs/{SHARD}.log",
    wildcard_constraints:
        whole=f"downloads/{PART}",
        shard=K_OF_N,
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=STEP,
        job=lab.job_file(SHARD),
    shell:
        "exec {params.step:q} build {params.job:q} --log {log:q}"
