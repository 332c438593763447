# The design of the published results. It writes results/reproduced.
# Arms, seeds and hypotheses are fixed here, and the papers' claims in each study's claims.py, before any run.
# It has no minimal pairs, on which models this small are near chance.
extends: cpu
name: reproduced

corpora:
  news-en:
    language: en
    git:
      url: https://github.com/MicrosoftTranslator/NTREX
      commit: 8561f6a622db9edad1217683e5c83daefd8bb2bf
      files: [NTREX-128/newstest2019-src.eng.txt]
    documents: line
    held_out_share: 0.25
    max_train_bytes: 250_000
    credit: NTREX-128 (Federmann, Kocmi and Xin 2022), CC BY-SA 4.0

training:
  eval_bytes: 400_000

studies:
  # Which vocabulary size suits which model size? Every arm is tuned, and compared at equal FLOPs and at equal bytes.
  compare-vocabularies:
    corpus: novels-en
    seeds: [0, 1, 2]
    ladder: {scale: [1.05, 1.5, 2, 3], bytes_per_parameter: 20}
    arms:
      bpe-2k: {tokenizer: {builder: bpe, size: 2048}}
      bpe-512: {tokenizer: {builder: bpe, size: 512}}
      bpe-8k: {tokenizer: {builder: bpe, size: 8192}}
    expect: {bpe-512: worse, bpe-8k: better}
    sentence: &sentence The unhappiest tokenizers overlooked nineteen perfectly ordinary words.  # ours, so no record holds corpus text

  simulation:
    corpus: novels-en
    seeds: [0, 1, 2, 3, 4]
    scale: 2  # 98k parameters; each rung reads 60 bytes for each
    steps: 5715
    context_bytes: 128
    batch_rows: 8
    sweep: {rates: [1.5e-3, 3e-3, 6e-3, 1.2e-2, 2.4e-2], seeds: [100]}
    learning_rate: 6e-3  # for the plan, until the sweep is done
    rate_rule: {width: -0.9, batch: 0.5, steps: 0}  # from benchmarks/rates.py
    # The paper's boundaries are 4.75 bytes apart, and these 4.4. A head of that size would dwarf the trunk, so the
    # anchor and H7 keep the small vocabulary.
    arms:
      end-prior: {end_flags: {boundaries: &large {size: 32768}}}
      end-bias: {end_flags: {until: 0.13, boundaries: *large}}
      start-prior: {start_flags: {boundaries: *large}}
      start-bias: {start_flags: {until: 0.13, boundaries: *large}}
      positions-prior: {subword_positions: {boundaries: *large}}
      positions-bias: {subword_positions: {until: 0.13, boundaries: *large}}
      subword-loss: {loss_per_subword: {boundaries: *large}}
      placebo-whitespace: null
      pooling-2: null
      pooling-8: null
      pooling-bag: null
      start-bias-unigram: null
      start-bias-small: null
      start-bias-large: null
    factorial: []
    main_arms: [ngrams, pooling, start-prior, start-bias]
    own_rates: [pooling]
    other_recipes:
      plain:  # the paper's recipe, scaled down
        rungs: 1
        first_weights: plain
        head_width: 128
        stretches: 1
        betas: [0.9, 0.95]
        scale_beta2: false
        weight_decay: 0.1
        embedding_rate_factor: 1
        warmup_share: 0.02
        decay_share: 0.1
        schedule: cosine
        sweep: {rates: [5e-4, 1e-3, 2e-3, 4e-3, 8e-3], seeds: [100]}
      muon: {optimizer: muon, rungs: 1, arms: [ngrams, pooling], seeds: [0, 1, 2]}
    ladder:
      - {scale: 1.05, steps: 1450, arms: &laddered [subwords, ngrams, pooling]}
      - {scale: 1.5, steps: 3250, arms: *laddered}
      - {scale: 3, steps: 9735, batch_rows: 16, seeds: [0, 1, 2], arms: *laddered}
      - {scale: 4, steps: 11595, batch_rows: 32, seeds: [0, 1, 2], arms: [bytes]}
    other_corpora: []
    sentence: *sentence

  scaling:
    # BPE alone. Whether subword models share the latent ones' β takes an interval that this design cannot give.
    subwords: {characters: null, bpe-masked-90: null, bpe-masked-75: null, superbpe: null}
    languages: null

  inference:
    corpora: [novels-en, novels-fr, novels-ru]
    sample_bytes: 4_000_000  # SaGe takes half a minute a megabyte
    morphology:
      en:
        SIGMORPHON:
          git: &morphemes
            url: https://github.com/sigmorphon/2022SegmentationST
            commit: ac161e1107e423577e922b05f8c43c6ebad6722a
            files: [data/eng.word.dev.tsv]
      fr: {SIGMORPHON: {git: {<<: *morphemes, files: [data/fra.word.dev.tsv]}}}
      es: null
    lexical_decision:
      en: {file: data/lexical-decision.csv, optional: true}  # it has no public source; docs/inference.md has its columns
    models: {scale: 1.5, steps: 600, learning_rate: 1e-2}

  optimal:
    corpus: novels-en
    sample_bytes: 24_000_000
    models: {scale: 1.5, steps: 600, learning_rate: null, ladder: [{steps: 2400}]}  # two budgets, and each arm tuned at each
    evaluate: {corpora: [news-en]}
