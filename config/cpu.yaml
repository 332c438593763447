# The full grids, at a size that a laptop trains in a night.
extends: quick

training:
  eval_bytes: 200_000

studies:
  scaling:
    budgets: [2e11, 5e11, 1.25e12]
    rates: [1, 2, 4, 8]
    scales: [0.375, 0.5, 0.75, 1, 1.25, 1.5, 2, 2.5, 3, 4]
    sizes_per_curve: 4
    bytes_per_parameter: 60
    extensions: 4
    context_bytes: 128
    batch_rows: 8
    entropy_model: {scale: 1, steps: 4000, context_bytes: 32, batch_rows: 32, learning_rate: 1.2e-2}
