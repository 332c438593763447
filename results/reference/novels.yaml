# The cpu preset on novels in three languages, cut where noted to fit two cores for a few hours.
# docs/reproduce.md says where the text comes from.
extends: cpu
name: novels

corpora:
  novels-en:
    files: [data/novels/eng.jsonl.xz]
    language: en
    max_train_bytes: 24_000_000
    credit: Public-domain novels, from the Computational Stylistics Group's 100 English Novels and ELTeC (COST Action CA16204, CC BY 4.0)
  novels-fr:
    files: [data/novels/fra.jsonl.xz]
    language: fr
    credit: Public-domain novels, from ELTeC (COST Action CA16204, CC BY 4.0)
  novels-ru:
    files: [data/novels/rus.jsonl.xz]
    language: ru
    credit: Public-domain novels, from JoannaBy/RussianNovels

studies:
  simulation:
    corpus: novels-en
    languages: [novels-ru]
    sentence: The unhappiest tokenizers overlooked nineteen perfectly ordinary words.  # ours, so no record holds corpus text

  scaling:
    corpus: novels-en
    languages:
      corpora: [novels-fr, novels-ru]
      budget: 2e11  # the smallest
      parallel: {en: data/parallel/eng.txt, fr: data/parallel/fra.txt, ru: data/parallel/rus.txt}

  inference:
    corpora: [novels-en, novels-fr, novels-ru]
    sample_bytes: 4_000_000  # SaGe takes half a minute a megabyte
    morphology:
      en: {SIGMORPHON: data/morphology/eng.word.dev.tsv}
      fr: {SIGMORPHON: data/morphology/fra.word.dev.tsv}
      es: null
    lexical_decision: {en: data/lexical-decision.csv}
    models: &shorter {scale: 1.5, steps: 600}

  optimal:
    corpus: novels-en
    other_domain: wikipedia-en
    models: *shorter
