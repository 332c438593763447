"""Any causal model of Hugging Face's. `transformers` computes its logits, and the tokens and windows are ours."""

import math
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from bytelab.config.records import MeasureRecord
from bytelab.config.specs import YardstickSpec
from bytelab.corpus.hub import TOKENIZER_FILES, weight_files
from bytelab.corpus.text import Text, load_text
from bytelab.errors import UserError
from bytelab.files import read_note
from bytelab.measures import rows
from bytelab.measures.scorer import Batches, Scorer
from bytelab.model.operations import cross_entropy
from bytelab.segment.encoder import Encoded, Encoder
from bytelab.segment.formats import load_vocabulary
from bytelab.segment.storing import MAX_LOST
from bytelab.segment.tokenizer_json import from_tokenizer_json
from bytelab.segment.vocabulary import Vocabulary
from bytelab.store import Workplace
from bytelab.train.data import Source, loses_text
from bytelab.train.device import Device
from bytelab.train.workload import evaluation_rows

MAX_LOGITS = 1 << 29  # at once; a longer row goes through the model in parts
UNSTATED_POSITIONS = 2048  # as in lm-evaluation-harness
_NAMING_CODE = ("auto_map", "implementation", "transformers_weights", "quantization_config")


def require_transformers(name: str) -> None:
    if not find_spec("transformers"):
        raise UserError(f"To load {name} as a published model, install transformers: `pip install transformers`.")


def _causal_model(folder: Path, name: str) -> Any:
    """Only the library's own classes are used, whatever the config names."""
    require_transformers(name)
    from safetensors import SafetensorError
    from transformers import CONFIG_MAPPING, MODEL_FOR_CAUSAL_LM_MAPPING

    stated = read_note(folder / "config.json")
    if (kind := str(stated.get("model_type"))) not in CONFIG_MAPPING:
        raise UserError(f"transformers has no model of the type {kind}, and bytelab never runs the code of {name}.")
    config = CONFIG_MAPPING[kind].from_dict({k: v for k, v in stated.items() if not any(w in k for w in _NAMING_CODE)})
    if "quantization_config" in stated:
        raise UserError(f"{name} is quantised. Give the model with its weights in full.")
    if getattr(config, "is_encoder_decoder", False) or type(config) not in MODEL_FOR_CAUSAL_LM_MAPPING:
        raise UserError(f"{name} is a {kind}, which is no causal language model, so it gives text no code length.")
    weight_files(folder, name)
    cls: Any = MODEL_FOR_CAUSAL_LM_MAPPING[type(config)]
    try:
        module, loaded = cls.from_pretrained(
            folder, config=config, use_safetensors=True, dtype=torch.float32, output_loading_info=True
        )
    except SafetensorError as error:
        raise UserError(f"The weights of {name} are damaged ({error}). Get a whole copy.") from None
    with torch.no_grad():
        first, second = module.eval()(torch.tensor([[5, 6, 7], [5, 6, 8]])).logits[:, :2]
    if not torch.allclose(first, second, rtol=1e-5, atol=1e-5):
        raise UserError(f"{name} is not causal: its predictions change with later tokens, so they are no code lengths.")
    if missing := sorted(loaded["missing_keys"]):
        raise UserError(f"{name} lacks weights that a causal language model needs, such as {missing[0]}.")
    return module


def _vocabulary(folder: Path, name: str) -> Vocabulary:
    if file := next((folder / each for each in TOKENIZER_FILES if (folder / each).exists()), None):
        return load_vocabulary(file)
    if not (folder / "merges.txt").exists():
        raise UserError(f"{name} has no tokenizer. Put its tokenizer.json beside its weights.")
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    return from_tokenizer_json(tokenizer.backend_tokenizer.to_str(), folder)


class PublishedModel(Scorer):
    """Each document is scored on its own, after the model's BOS or else its EOS."""

    def __init__(
        self, folder: Path, name: str, device: str = "cpu", context_bytes: int | None = None, slides: bool = True
    ) -> None:
        threads, self._device = torch.get_num_threads(), Device(device)
        torch.set_num_threads(threads)  # no stored result depends on its last digits
        self.module: Any = _causal_model(folder, name).to(device)
        self.vocabulary = _vocabulary(folder, name)
        self._encoder, self._context_bytes, self._slides = Encoder(self.vocabulary), context_bytes, slides
        config = self.module.config.get_text_config()
        stated = (getattr(config, key, None) for key in ("bos_token_id", "eos_token_id"))
        starts = [int(np.ravel(each)[0]) for each in stated if each is not None]
        if not starts or max(starts[0], len(self.vocabulary) - 1) >= config.vocab_size:
            raise UserError(f"{name} has no BOS or EOS to start a document with, or a tokenizer that is not its own.")
        self._start, self._span = starts[0], max(1, MAX_LOGITS // config.vocab_size)
        self._positions = getattr(config, "max_position_embeddings", None) or UNSTATED_POSITIONS
        self.positions_at_once = evaluation_rows(config.vocab_size, 1, self._device.is_gpu)
        arguments = signature(self.module.forward).parameters
        self._cache = next((name for name in ("cache", "cache_params") if name in arguments), "past_key_values")
        self._generated: tuple[list[int], Any] = [], None  # the inputs so far, and their keys and values

    def _lossless(self, batch: Encoded) -> Encoded:
        if lost := self._encoder.lost(batch):
            raise UserError(loses_text(lost[:MAX_LOST], "Use a model whose tokenizer keeps this text."))
        return batch

    def source(self, text: Text) -> Source:
        return Source(text, self._start, self._encoder.segmentation(self._lossless(self._encoder.encoded(text, 0))))

    def _window(self, offsets: np.ndarray, text: Text) -> np.ndarray:
        """For each document, as many tokens as hold the context's bytes there on average."""
        if not self._context_bytes:
            return np.full(len(text), self._positions)
        tokens = self._context_bytes * np.diff(offsets) / np.maximum(1, np.diff(text.offsets))
        return np.clip(tokens.round().astype(int), 1, self._positions)

    def positions_in(self, source: Source) -> np.ndarray:
        return self._window(source.offsets, source.text)

    def _logits(self, inputs: Tensor) -> Iterator[tuple[slice, Tensor]]:
        """inputs [rows, length] → some of the positions, and their logits [rows, positions, symbols]."""
        is_long, past = inputs.shape[1] > self._span, None
        for first in range(0, inputs.shape[1], self._span):
            output = self.module(inputs[:, first : first + self._span], use_cache=is_long, **{self._cache: past})
            past = output.get(self._cache)
            yield slice(first, first + self._span), output.logits

    @torch.no_grad()
    def _by_symbol(self, source: Source, batches: Batches, ranks: bool = False) -> tuple[np.ndarray, np.ndarray]:
        # The last place takes what is not scored.
        bits, is_outranked = np.zeros(len(source.symbols) + 1), np.zeros(len(source.symbols) + 1, bool)
        for arrays, index in batches:
            tensors = self._device.tensors(arrays)
            for part, logits in self._logits(tensors["inputs"]):
                targets = tensors["targets"][:, part].contiguous()
                bits[index[:, part]] = cross_entropy(logits, targets).cpu().double().numpy() / math.log(2)
                if ranks:
                    is_outranked[index[:, part]] = (logits.argmax(-1) != targets).cpu().numpy()
                del logits
        return bits[:-1], is_outranked[:-1]

    def _bits_and_bytes(self, documents: Iterable[Iterable[bytes]]) -> tuple[float, int]:
        """A long document comes in stretches. Its last two windows wait for the next, one of them as context."""
        bits, size, held, scored, window = 0.0, 0, np.empty(0, np.int32), 0, 0
        for batch in map(self._lossless, self._encoder.stream(documents)):
            ids, offsets = np.append(held, batch.ids), np.append(0, len(held) + batch.offsets[1:])
            windows = self._window(batch.offsets, batch.text)
            windows[0] = window or windows[0]
            chosen = rows.sliding(offsets, windows, self._slides)
            is_due, held, scored, window = chosen.firsts >= scored, held[:0], 0, 0
            if batch.continues:
                own, window = np.flatnonzero(chosen.firsts >= offsets[-2]), windows[-1]
                is_due[own[-1:]] = False
                held, scored = (ids[chosen.starts[own[-2]] :], window) if len(own) > 1 else (ids[offsets[-2] :], 0)
            source, due = Source(Text(ids, offsets), self._start), rows.Rows(*(each[is_due] for each in chosen))
            bits += self._by_symbol(source, rows.batches(source, due, self.positions_at_once))[0].sum()
            size += len(batch.text.data)
        return float(bits), size

    @torch.no_grad()
    def next_logits(self, ids: list[int]) -> Tensor:
        inputs, (before, past) = [self._start, *ids][-self._positions :], self._generated
        goes_on = past is not None and inputs[:-1] == before
        new = torch.tensor([inputs[-1:] if goes_on else inputs], device=self._device.name)
        output = self.module(new, use_cache=True, **{self._cache: past if goes_on else None})
        self._generated = inputs, output.get(self._cache)
        return output.logits[0, -1]


def store_yardstick(spec: YardstickSpec, place: Workplace) -> MeasureRecord:
    (folder,) = {place.store.file(each).parent for each in spec.files}
    torch.set_num_threads(1)
    model = PublishedModel(folder, place.name, place.device, spec.context_bytes, spec.slides)
    return {"values": {"": model.bits_per_byte(load_text(place.store, spec.corpus, "test").head(spec.eval_bytes))}}
