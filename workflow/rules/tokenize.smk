TOKENIZER = "tokenizers/{corpus}/{label}"


rule vocabulary:
    """Learn a vocabulary."""
    input:
        corpus=lab.needs(TOKENIZER, "corpora", "downloads"),
        entropies=lab.needs(TOKENIZER, "entropies"),
    output:
        folder=directory(OUT / TOKENIZER),
        tokenizer=OUT / TOKENIZER / "tokenizer.json",
        record=OUT / TOKENIZER / "record.json",
    log:
        OUT / f"logs/{TOKENIZER}.log",
    wildcard_constraints:
        corpus=lab.corpus_of_a_tokenizer,
        label=PART,
    conda:
        ENVIRONMENT
    resources:
        **lab.resources(TOKENIZER),
    params:
        step=STEP,
        job=lab.job_file(TOKENIZER),
    shell:
        "exec {params.step:q} build {params.job:q} --log {log:q}"


PUBLISHED = "tokenizers/published/{label}"


rule published_vocabulary:
    """Take in a published tokenizer: a tokenizer.json or a SentencePiece model."""
    input:
        download=lab.needs(PUBLISHED),
    output:
        record=OUT / PUBLISHED / "record.json",
    log:
        OUT / f"logs/{PUBLISHED}.log",
    wildcard_constraints:
        label=PART,
    localrule: True
    conda:
        ENVIRONMENT
    params:
        step=STEP,
        job=lab.job_file(PUBLISHED),
    shell:
        "exec {params.step:q} build {params.job:q} --log {log:q}"


rule published_tokenizer:
    """Give it the usual file name, if it is a tokenizer.json."""
    input:
        record=OUT / PUBLISHED / "record.json",
    output:
        tokenizer=OUT / PUBLISHED / "tokenizer.json",
    log:
        OUT / f"logs/{PUBLISHED}.json.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "ln -s published.json {output.tokenizer:q} 2> {log:q}"


SEGMENTATION = "segmentations/{corpus}/{pieces}"


rule segmentation:
    """Split a whole corpus into subwords or patches."""
    input:
        corpus=lab.needs(SEGMENTATION, "corpora"),
        tokenizer=lab.needs(SEGMENTATION, "tokenizers"),
        guide=lab.needs(SEGMENTATION, "entropies", "segmentations"),
        shards=lab.needs(SEGMENTATION, "shards"),
    output:
        folder=directory(OUT / SEGMENTATION),
        record=OUT / SEGMENTATION / "record.json",
    log:
        OUT / f"logs/{SEGMENTATION}.log",
    wildcard_constraints:
        corpus=PART,
        pieces=PART,
    conda:
        ENVIRONMENT
    resources:
        **lab.resources(SEGMENTATION),
    params:
        step=STEP,
        job=lab.job_file(SEGMENTATION),
    shell:
        "exec {params.step:q} build {params.job:q} --log {log:q}"
