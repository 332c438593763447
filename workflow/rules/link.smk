# A name is a folder of links into the store. These rules make one whose entry is there already: from an earlier run,
# from another config, or from the job that trained it together with others.

OTHER = "{name}"
OF_A_STUDY = "trials|countings|measures|scores|compressions|samples|premiums|parities"


ruleorder: train > link_model
ruleorder: vocabulary > link_tokenizer
ruleorder: corpus > link_corpus
ruleorder: download > origins > segmentation > entropies > trial > counting > shard > download_shard > link
ruleorder: measure > score > compression > sample > premium > parity > link


rule link_model:
    """Name a trained model."""
    input:
        lab.needs(MODEL, links=True),
    output:
        folder=directory(OUT / MODEL),
        weights=OUT / MODEL / "model.safetensors",
        record=OUT / MODEL / "record.json",
    log:
        OUT / f"logs/links/{MODEL}.log",
    wildcard_constraints:
        study=STUDY,
        arm=PART,
        seed=r"\d+",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        entry=lab.entry(MODEL),
    shell:
        "(cd {output.folder:q} && ln -s {params.entry:q}/* .) 2> {log:q}"


rule link_tokenizer:
    """Name a vocabulary."""
    input:
        lab.needs(TOKENIZER, links=True),
    output:
        folder=directory(OUT / TOKENIZER),
        tokenizer=OUT / TOKENIZER / "tokenizer.json",
        record=OUT / TOKENIZER / "record.json",
    log:
        OUT / f"logs/links/{TOKENIZER}.log",
    wildcard_constraints:
        corpus=lab.corpus_of_a_tokenizer,
        label=PART,
    localrule: True
    conda:
        ENVIRONMENT
    params:
        entry=lab.entry(TOKENIZER),
    shell:
        "(cd {output.folder:q} && ln -s {params.entry:q}/* .) 2> {log:q}"


rule link_corpus:
    """Name a corpus."""
    input:
        lab.needs(CORPUS, links=True),
    output:
        folder=directory(OUT / CORPUS),
        text=OUT / CORPUS / "text.bin",
        record=OUT / CORPUS / "record.json",
    log:
        OUT / f"logs/links/{CORPUS}.log",
    wildcard_constraints:
        corpus=PART,
    localrule: True
    conda:
        ENVIRONMENT
    params:
        entry=lab.entry(CORPUS),
    shell:
        "(cd {output.folder:q} && ln -s {params.entry:q}/* .) 2> {log:q}"


rule link:
    """Name anything else."""
    input:
        lab.needs(OTHER, links=True),
    output:
        folder=directory(OUT / OTHER),
        record=OUT / OTHER / "record.json",
    log:
        OUT / f"logs/links/{OTHER}.log",
    wildcard_constraints:
        name=f"(downloads|origins|shards/.+|entropies|segmentations/{PART}|({STUDY})/({OF_A_STUDY}))/{PART}",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        entry=lab.entry(OTHER),
    shell:
        "(cd {output.folder:q} && ln -s {params.entry:q}/* .) 2> {log:q}"
