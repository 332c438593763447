"""Config files, and the frozen specs that they turn into. Imports neither torch nor numba."""
