"""A run's weights and optimizer state as whole tensors, which any number of processes can read back.

The names are `weight/<weight>` and `<entry of its optimizer state>/<weight>`, as in `exp_avg/model.head.weight`.
"""

from collections import defaultdict
from typing import Any

from torch import Tensor, nn
from torch.distributed.checkpoint import state_dict
from torch.distributed.checkpoint.state_dict import StateDictOptions

from bytelab.train.optimizer import Optimizers

_ON_THE_FIRST_HOST = StateDictOptions(full_state_dict=True, cpu_offload=True)


def gather_weights(module: nn.Module) -> dict[str, Any]:
    return state_dict.get_model_state_dict(module, options=_ON_THE_FIRST_HOST)


def gather_state(module: nn.Module, optimizers: Optimizers) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors, and apart from them whatever else an optimizer keeps, such as a count of steps."""
    state: Any = state_dict.get_optimizer_state_dict(module, optimizers.each, options=_ON_THE_FIRST_HOST)
    named = {f"weight/{name}": weight for name, weight in gather_weights(module).items()}
    named |= {f"{key}/{name}": value for name, own in state.get("state", {}).items() for key, value in own.items()}
    tensors = {name: value for name, value in named.items() if isinstance(value, Tensor)}
    return tensors, {name: value for name, value in named.items() if name not in tensors}


def load_state(module: nn.Module, optimizers: Optimizers, named: dict[str, Any]) -> None:
    by_weight: dict[str, dict[str, Any]] = defaultdict(dict)
    for label, value in named.items():
        key, name = label.split("/", 1)
        by_weight[name][key] = value
    weights = {name: own.pop("weight") for name, own in by_weight.items()}
    names = {weight: name for name, weight in module.named_parameters()}
    # The groups' settings follow from the spec, so they are not stored.
    groups = [g | {"params": [names[w] for w in g["params"]]} for each in optimizers.each for g in each.param_groups]
    state: Any = {"state": {name: own for name, own in by_weight.items() if own}, "param_groups": groups}
    lenient = StateDictOptions(full_state_dict=True, strict=False)  # a weight that has had no gradient has no state
    state_dict.set_optimizer_state_dict(module, optimizers.each, state, options=lenient)
    state_dict.set_model_state_dict(module, weights, options=StateDictOptions(full_state_dict=True))
