"""One training loop for every model and intervention."""

import signal

STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGUSR1)  # a run saves on these
PROGRESS = "progress.json"  # among an unfinished run's files
