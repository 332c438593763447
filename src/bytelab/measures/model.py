"""A finished run's model, with its tokenizer, its patcher and the interventions that stay on."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np
import torch

from bytelab.config.specs import WEIGHTS, RunSpec, SegmentationSpec
from bytelab.corpus.text import Text
from bytelab.errors import UserError
from bytelab.families.family import family_of, tokens_of
from bytelab.segment import patchers
from bytelab.segment.encoder import Encoder
from bytelab.segment.segmentation import Segmentation
from bytelab.segment.storing import MAX_LOST, Segmenter, segmenter, stored_vocabulary
from bytelab.store import Store
from bytelab.train.checkpoints import load_tensors
from bytelab.train.data import Source, loses_text, sliding_windows, source_of, spellings_of, windows
from bytelab.train.device import Device
from bytelab.train.entropies import byte_bits
from bytelab.train.evaluation import Losses, evaluate, rows_at_once, score
from bytelab.train.learner import Learner
from bytelab.train.run import bytes_per_piece
from bytelab.train.shape import shape_of


class Model:
    def __init__(self, spec: RunSpec, store: Store, device: str = "cpu") -> None:
        self._spec, self._store, self._device = spec, store, Device(device, spec.precision)
        self._shape = shape_of(spec, bytes_per_piece(spec, store, "train"))
        self._learner = Learner(spec, self._shape.slots, spellings_of(spec, store))
        self._learner.load_state_dict(load_tensors(store.folder(spec) / WEIGHTS)[0])
        self._learner.to(device).eval()
        self._active = tuple(each for each in self._learner.lasting if not each.hooks.training_only)

    @property
    def module(self) -> torch.nn.Module:
        return self._learner.model

    @cached_property
    def _segmenters(self) -> dict[str, Segmenter]:
        wanted = [self._spec.segmentation, *(each.boundaries for each in self._spec.interventions)]
        return {spec.id: self._segmenter(spec) for spec in wanted if spec}

    def _segmenter(self, spec: SegmentationSpec) -> Segmenter:
        if spec.vocabulary and spec == tokens_of(self._spec):
            encoder = Encoder(stored_vocabulary(self._store, spec.vocabulary), spec.method)

            def tokenize(text: Text, position: int) -> Segmentation:
                if lost := encoder.lost(batch := encoder.encoded(text, position)):
                    raise UserError(loses_text(lost[:MAX_LOST]))
                return encoder.segmentation(batch)

            return tokenize
        if not spec.entropies:
            return segmenter(spec, self._store, "test")[0]
        guide = Model(spec.entropies.run, self._store, self._device.name)
        threshold = self._store.require(spec)["threshold_bits"]

        def segment(text: Text, _: int) -> Segmentation:
            bits = byte_bits(guide._learner, text, guide._spec.context_bytes, guide._device)
            return patchers.by_entropy(text, np.concatenate([np.empty(0), *(each[0] for each in bits)]), threshold)

        return segment

    def _source(self, text: Text, apart: bool = False) -> Source:
        """`apart` segments each document as if it stood alone, which a vocabulary does anyway."""

        def segment(spec: SegmentationSpec) -> Segmentation:
            if not apart or spec.vocabulary:
                return self._segmenters[spec.id](text, 0)
            each = (at + self._segmenters[spec.id](document, 0).starts for at, document in text.chunks(1))
            return Segmentation(np.concatenate([np.empty(0, np.int64), *each]))

        return source_of(self._spec, text, segment)

    def losses(self, text: Text) -> Losses:
        """By the rules of the test loss: passages lie end to end, in windows that do not overlap."""
        spec, source = self._spec, self._source(text)
        positions = self._shape.positions
        return evaluate(
            self._learner, self._active, source, len(text.data), spec.context_bytes, positions, self._device
        )

    def bits(self, documents: Iterable[str | bytes]) -> np.ndarray:
        """The code length of each document on its own. The window slides over one that is longer than the context."""
        source, positions = self._source(Text.of(documents), apart=True), self._shape.positions
        batches = sliding_windows(source, positions, rows_at_once(positions, self._device))
        losses = score(self._learner, self._active, source.text, batches, self._device)
        if not losses.is_code_length:
            raise UserError("This model reads ahead and does not pay for it, so its losses are no code lengths.")
        return losses.raw_bits + losses.flag_bits

    @torch.no_grad()
    def starts(self, text: Text) -> np.ndarray:
        """Where its tokens or patches start."""
        source, positions = self._source(text), self._shape.positions
        if not family_of(self._spec.model).bytes_per_patch:
            own = source.tokens or source.patches
            return own.starts if own else np.arange(len(text.data))
        chosen, rows = [], rows_at_once(positions, self._device)
        for arrays, document in windows(source, len(text), self._spec.context_bytes, positions, rows):
            with self._device.autocast():
                ends = self._learner.predict(self._device.tensors(arrays), self._active)[0].patch_ends
            assert ends is not None
            chosen.append(ends.cpu().numpy()[document >= 0])
        return source.byte_position(np.flatnonzero(np.concatenate(chosen)))
