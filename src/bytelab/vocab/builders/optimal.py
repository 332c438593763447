"""The vocabulary with the fewest tokens, as nearly as can be found, and a proof of how near that is.

Each round raises the bound and, beside it, anneals a vocabulary rounded from the round before. The two only
meet between rounds, so the result does not depend on threads.
"""

import math
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from bytelab.segment.vocabulary import BYTES, Vocabulary
from bytelab.segment.words import WordCounts
from bytelab.vocab import exact
from bytelab.vocab.annealing import Annealer
from bytelab.vocab.builders.greedtok import greedy_cover
from bytelab.vocab.certificate import Standing, certificate_of, checked_facts
from bytelab.vocab.lattice import build_lattice
from bytelab.vocab.relaxation import Relaxation
from bytelab.vocab.training_text import Built, TooLarge, TrainingText

DEFAULT_ROUNDS = 12
UNSPACED_BYTES = 500_000
PLAIN_ROUNDS = 2  # before the first cuts
ADVANCES, ITERATIONS = 4, 50  # per round, and per advance
HEATS = np.geomspace(0.1, 0.015, 20)
SWEEPS = 12  # at each heat
POOL_SHARE = 0.8  # of the threshold: the price from which a token is worth trying
PATIENCE = 15  # rounds without progress


@dataclass
class Limits:
    rounds: int | None = None
    seconds: float | None = None
    gap: float = 0.0
    progress: Callable[[Standing], None] = lambda _: None
    started: float = field(default_factory=time.monotonic)
    interrupted: threading.Event = field(default_factory=threading.Event)

    def stop_on_signals(self) -> None:
        """The first interrupt ends the search with its best result. A second one ends the program."""

        def interrupt(number: int, _: object) -> None:
            self.interrupted.set()
            signal.signal(number, signal.SIG_DFL)

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, interrupt)

    @property
    def seconds_left(self) -> float:
        return math.inf if self.seconds is None else self.started + self.seconds - time.monotonic()

    @property
    def is_up(self) -> bool:
        return self.interrupted.is_set() or self.seconds_left <= 0


class Search:
    def __init__(self, words: WordCounts, size: int, limits: Limits) -> None:
        self.lattice, self.limits, self.budget = build_lattice(words), limits, size - len(BYTES)
        self.best, last_gain = greedy_cover(self.lattice, self.budget)
        self.relaxation = Relaxation(self.lattice, self.budget, self.best, last_gain)
        self.tokens, self.solver_says_optimal = 0, False

    @property
    def standing(self) -> Standing:
        return Standing(self.tokens, self.relaxation.bound)

    def count_tokens(self, tokens: np.ndarray) -> int:
        return Annealer(self.lattice, tokens, tokens, len(tokens), 1).settle()[0]

    def _offer(self, tokens: int, vocabulary: np.ndarray) -> None:
        if tokens < self.tokens:
            self.tokens, self.best = tokens, vocabulary

    def _raise_bound(self, number: int) -> None:
        if number >= PLAIN_ROUNDS:
            self.relaxation.cut()
        for _ in range(ADVANCES):
            if not self.limits.is_up:
                self.relaxation.advance(ITERATIONS)

    def _anneal(self, start: np.ndarray, prices: np.ndarray, threshold: float, seed: int) -> None:
        pool = np.union1d(start, np.flatnonzero(prices > POOL_SHARE * threshold))
        annealer = Annealer(self.lattice, pool, start, self.budget, threshold)
        for step, heat in enumerate(HEATS):
            if not self.limits.is_up:
                annealer.sweep(heat, SWEEPS, seed * len(HEATS) + step)
        self._offer(*annealer.settle())

    def _ask_solver(self) -> None:
        if solution := exact.solve(self.lattice, self.budget, seconds=max(0.0, self.limits.seconds_left)):
            self._offer(self.count_tokens(solution.tokens), solution.tokens)
            self.solver_says_optimal = solution.is_optimal

    def run(self, improve: bool, threads: int = 1) -> None:
        """Until a limit is met or nothing moves. Without `improve`, only the bound rises."""
        limits, relaxation, idle = self.limits, self.relaxation, 0
        with ThreadPoolExecutor(threads) as pool:
            for number in range(limits.rounds) if limits.rounds else count():
                before = self.standing
                if limits.is_up or before.gap <= limits.gap or idle >= PATIENCE:
                    break
                # Odd rounds start afresh from the relaxation, and even ones from the best so far.
                start = (
                    relaxation.tokens[np.argsort(-relaxation.y, kind="stable")[: self.budget]]
                    if number % 2
                    else self.best
                )
                snapshot = (start, relaxation.token_prices, relaxation.threshold, number)
                jobs = [pool.submit(self._raise_bound, number)]
                jobs += [pool.submit(self._anneal, *snapshot)] if improve and number else []
                for job in jobs:
                    job.result()
                if improve and number == 2 and self.standing.gap and len(self.lattice.graph.token) <= exact.MAX_EDGES:
                    self._ask_solver()
                limits.progress(self.standing)
                idle = idle + 1 if self.standing == before else 0


def build(
    text: TrainingText,
    size: int,
    rounds: int = DEFAULT_ROUNDS,
    gap: float = 0.0,
    limits: Limits | None = None,
    threads: int = 1,
) -> Built:
    """The workflow gives `rounds` and `gap`; the command line gives `limits`, which may watch the clock."""
    search = Search(text.words, size, limits or Limits(rounds, gap=gap))
    if search.lattice.candidates < search.budget:
        raise TooLarge(size, len(BYTES) + search.lattice.candidates)
    search.tokens = search.count_tokens(search.best)
    search.run(improve=True, threads=threads)
    spare = np.setdiff1d(np.arange(search.budget), search.best)[: search.budget - len(search.best)]
    tokens = np.concatenate([search.best, spare])
    certificate = certificate_of(search.relaxation, text.pretokenizer)
    facts = checked_facts(search.count_tokens(tokens), certificate) | {
        "solver_says_optimal": search.solver_says_optimal
    }
    return Built(Vocabulary.from_tokens(sorted(search.lattice.spell(tokens))), facts, certificate)
