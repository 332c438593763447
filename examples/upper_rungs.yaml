# The reference simulation at eight times its size, and on a ladder up to 1.5M parameters. It needs one GPU.
extends: reference
name: upper_rungs_reproduced  # results/upper_rungs holds ours
training: {device: cuda}
studies:
  simulation:
    seeds: [0, 1, 2]
    scale: 4  # 790k parameters
    steps: 11595
    batch_rows: 32
    sweep: {rates: [1.5e-3, 3e-3, 6e-3, 1.2e-2], seeds: [100]}
    arms: {subwords-equal-flops: null}
    own_rates: []
    other_recipes:
      plain:  # as in the reference
        rungs: 1
        arms: [pooling, start-bias]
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
        sweep: {rates: [1e-3, 2e-3, 4e-3, 8e-3], seeds: [100]}
      muon: null
    ladder:
      - {scale: 2, steps: 5715, batch_rows: 8, arms: &laddered [subwords, ngrams, pooling]}
      - {scale: 3, steps: 9735, batch_rows: 16, arms: *laddered}
      - {scale: 5, steps: 14955, batch_rows: 48, arms: *laddered}
    evaluate:
      pairs:
        blimp:
          limit: 100
          git: {url: https://github.com/alexwarstadt/blimp, commit: 3e56b06fcabca9b30822fc66435fca6b1aa40bb1, files: [data/*.jsonl]}
