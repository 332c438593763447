# A tour of every study in 20 minutes on 2 cores. README.md in this folder explains each key.
extends: null

corpora:
  wikipedia-en: {wikipedia: true, language: en}
  wikipedia-fr: {wikipedia: true, language: fr}
  wikipedia-es: {wikipedia: true, language: es}

training:
  device: cpu
  width_per_scale: 32
  eval_bytes: 60_000
  curve_points: 8

studies:
  tokenizers:
    corpora: [wikipedia-en, wikipedia-fr, wikipedia-es]
    builders: [bpe, unigram]
    sizes: [512, 2048, 8192]

  simulation:
    corpus: wikipedia-en
    seeds: [0, 1, 2]
    scale: 1.5
    steps: 600
    context_bytes: 64
    batch_rows: 16
    subwords: {builder: bpe, size: 1024}
    learning_rates: {byte: 4e-3, subword: 8e-3}  # found with the cpu preset's sweep
    arms:
      ngrams: {ngram_embeddings: {rows: 1024}}
      pooling: {pooling: {k: 4, until: 0.5}}
      end-prior: {end_flags: {}}
      end-bias: {end_flags: {until: 0.5}}
      start-prior: {start_flags: {}}
      start-bias: {start_flags: {until: 0.5}}
      positions-prior: {subword_positions: {}}
      positions-bias: {subword_positions: {until: 0.5}}
      subword-loss: {loss_per_subword: {}}
      predict-subword: {predict_subword: {until: 0.5}}
      placebo-random: {start_flags: {boundaries: random}}

  scaling:
    corpus: wikipedia-en
    budgets: [2e10, 4e10]
    rates: [2, 4, 8]
    subwords:
      bpe: {builder: bpe, size: 1024, expected_rate: 2.6}
    subword_budgets: [2e10, 4e10]
    scales: [0.25, 0.375, 0.5, 0.75, 1, 1.25, 1.5, 2]
    sizes_per_curve: 3
    bytes_per_parameter: 40
    extensions: 1
    local: half
    window_bytes: 16
    context_bytes: 64
    batch_rows: 8
    learning_rate: 8e-3
    rate_width: 48
    entropy_model: {scale: 1, steps: 600, context_bytes: 32, batch_rows: 32, learning_rate: 1.2e-2}
    languages: {corpora: [], budget: 2e10, rates: [2, 4, 8]}  # English ×2 alone, which needs no parallel text

  inference:
    corpora: [wikipedia-en, wikipedia-fr]
    builders: [bpe, wordpiece, unigram, sage]
    sizes: [1024, 2048, 8192]
    methods: [longest-prefix, longest-suffix, longest-token, least-tokens, merges, dropout, likelihood]
    sample_bytes: 1_500_000
    models:
      size: 1024
      methods: [least-tokens]
      seeds: [0]
      scale: 1.5
      steps: 300
      context_bytes: 64
      batch_rows: 16
      learning_rate: 8e-3

  optimal:
    corpus: wikipedia-en
    builders: [optimal, bpe, greedtok, entropy]
    sizes: [1024, 2048, 8192]
    sample_bytes: 1_500_000
    rounds: 6
    gap: 0.001
    entropy_model: {scale: 1, steps: 600, context_bytes: 32, batch_rows: 32, learning_rate: 1.2e-2}
    models: {size: 1024, seeds: [0, 1, 2], scale: 1, steps: 300, context_bytes: 64, batch_rows: 16, learning_rate: 8e-3}
