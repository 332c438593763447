# The cpu preset's latent grid on the English novels. docs/reproduce.md says where the text comes from.
extends: cpu
name: novels
corpora:
  novels-en:
    files: [data/novels/eng.jsonl.xz]
    language: en
    max_train_bytes: 24_000_000
    credit: Public-domain novels, from the Computational Stylistics Group's 100 English Novels and ELTeC (COST Action CA16204, CC BY 4.0)
studies:
  scaling: {corpus: novels-en, subword_budgets: [], languages: null}
