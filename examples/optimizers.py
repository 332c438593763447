"""A study of one's own. A config names it as a key of `studies`: see optimizers.yaml."""

from dataclasses import dataclass

from matplotlib.figure import Figure

from bytelab import Study


def gaps(table):
    """How far the loss on tuning text lies above that on test text, for each seed."""
    figure = Figure(figsize=(5, 3), layout="constrained")
    figure.subplots(subplot_kw={"ylabel": "bits per byte"}).scatter(table.arm, table.gap)
    return figure


@dataclass(frozen=True)
class Optimizers(Study):
    """Which optimizer suits a byte model?"""

    corpus: str
    steps: int = 1000

    def design(self):
        arms = {
            "adamw": {},
            "rmsprop": {"optimizer": "rmsprop", "optimizer_options": {"alpha": 0.95, "weight_decay": 0, "momentum": 0}},
            "lion": {"optimizer": "lion.py", "learning_rate": 1e-3},
        }
        return {"corpus": self.corpus, "steps": self.steps, "arms": arms, "evaluate": {"measures": "agreement.py"}}

    def tables(self, runs):
        return {"gaps": runs.assign(gap=runs.tune_bpb - runs.bpb)[["arm", "seed", "gap", "agreement"]]}

    def figures(self):
        return {"gaps": gaps}
