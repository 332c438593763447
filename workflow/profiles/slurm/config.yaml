# The account and partitions go under `cluster:` in your bytelab config, and each job sizes itself from its spec.
executor: slurm
jobs: 200
local-cores: 2
retries: 3
slurm-requeue: true
latency-wait: 60
keep-going: true
rerun-incomplete: true
scheduler: greedy
max-jobs-per-timespan: 5/1s
