cores: all
keep-going: true
rerun-incomplete: true
scheduler: greedy
quiet: [reason, host]
