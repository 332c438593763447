"""Between Snakemake and the package: groups specs into tasks, and carries them out."""
