"""Builds specs into the store. Each kind's code is imported only when there is work of that kind."""

import logging
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import Timeout

from bytelab.config import specs
from bytelab.config.identity import Spec
from bytelab.config.plugins import forget_plugins
from bytelab.errors import UserError
from bytelab.files import write_json
from bytelab.store import Record, Store

FAILURE = "failure.json"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Setting:
    """How to build, as opposed to what: none of it enters an id."""

    store: Store
    device: str = "cpu"
    checkpoint_seconds: float = 300


def _compute(spec: Spec, setting: Setting, folder: Path) -> Record:
    store = setting.store
    match spec:
        case specs.DownloadSpec():
            from bytelab.corpus.download import download

            return download(spec, folder)
        case specs.CorpusSpec():
            from bytelab.corpus.building import build_corpus

            return build_corpus(spec, store, folder)
        case specs.OriginSpec():
            from bytelab.corpus.building import find_origins

            return find_origins(spec, store, folder)
        case specs.VocabularySpec():
            from bytelab.vocab.building import store_vocabulary

            return store_vocabulary(spec, store, folder)
        case specs.SegmentationSpec():
            from bytelab.segment.storing import build_segmentation

            return build_segmentation(spec, store, folder)
        case specs.SampleSpec():
            from bytelab.segment.sample import build_sample

            return build_sample(spec, store)
        case specs.RunSpec() if spec.placement.gpus > 1:
            from bytelab.train.torchrun import train_with_torchrun

            return train_with_torchrun(spec, store, folder, setting.device, setting.checkpoint_seconds)
        case specs.RunSpec():
            from bytelab.train.run import train_run

            return train_run(spec, store, folder, setting.device, setting.checkpoint_seconds)
        case specs.EntropySpec():
            from bytelab.train.entropies import store_entropies

            return store_entropies(spec, store, folder, setting.device)
        case specs.CountingSpec():
            from bytelab.train.counting import count_ngrams

            return count_ngrams(spec, store)
        case specs.ScoreSpec():
            from bytelab.intrinsic.suite import store_scores

            return store_scores(spec, store)
        case specs.CompressionSpec():
            from bytelab.intrinsic.compression import measure_compression

            return measure_compression(spec, store)
        case specs.ParitySpec():
            from bytelab.intrinsic.parity import measure_parity

            return measure_parity(spec, store)
    raise TypeError(f"nothing builds a {type(spec).__name__}")


def build(spec: Spec, setting: Setting, wait: bool = True) -> None:
    """Build one spec whose needs are there, unless it is built already."""
    store = setting.store
    if store.has(spec):
        return
    with store.lock(spec).acquire(timeout=-1 if wait else 0):
        if store.has(spec):
            return
        if damage := store.damage(spec):
            log.warning("%s; building it again", damage)
        (store.scratch(spec) / FAILURE).unlink(missing_ok=True)
        forget_plugins()  # a result must not depend on what shared its process
        with store.building(spec) as (folder, record):
            record |= _compute(spec, setting, folder)


def build_all(wanted: Sequence[Spec], setting: Setting, log_file: Path | None = None) -> list[Exception]:
    """Build each spec, whatever becomes of the others. Those that another process holds come last."""
    failures: list[Exception] = []
    queue = [(spec, False) for spec in wanted]
    for spec, wait in queue:
        try:
            build(spec, setting, wait)
        except Timeout:
            log.info("%s %s is being built by another process", spec.kind, spec.id)
            queue.append((spec, True))
        except Exception as error:
            failures.append(error)
            expected = isinstance(error, UserError | OSError)
            log.error("%s %s failed: %s", spec.kind, spec.id, error if expected else traceback.format_exc())
            try:
                note: Record = {"error": str(error) if expected else repr(error), "log": log_file and str(log_file)}
                note["by_user"] = isinstance(error, UserError)
                write_json(setting.store.scratch(spec) / FAILURE, note)
            except OSError:
                log.error("The failure could not be recorded either. Free some disk space, then run again.")
    return failures
