"""One training loop for every model and intervention."""

PROGRESS = "progress.json"  # among an unfinished run's files
