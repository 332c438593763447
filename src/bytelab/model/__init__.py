"""The models. `counts` and `ladder` import no torch."""
