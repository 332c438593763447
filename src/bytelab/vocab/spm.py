"""Runs SentencePiece's trainers on symbols of our own.

Each symbol is written as one character, and the words come with their counts. With its normalisation
and its own splitting off, SentencePiece is then byte-level and keeps to our pre-tokens.
"""

import io
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import sentencepiece

MAX_PIECE_SYMBOLS = 64
_FIRST_CHARACTER = 0x20000  # 983,040 characters follow, none of them special to SentencePiece
Symbols = tuple[int, ...]
Counted = Iterable[tuple[Sequence[int], int]]


def _write_counts(path: Path, counted: Counted) -> tuple[set[int], int]:
    """Returns the symbols seen, and the longest entry's length."""
    seen: set[int] = set()
    longest = 0
    with path.open("w", encoding="utf-8") as file:
        for symbols, count in counted:
            seen.update(symbols)
            longest = max(longest, len(symbols))
            file.write("".join([chr(_FIRST_CHARACTER + symbol) for symbol in symbols]) + f"\t{count}\n")
    return seen, longest


def train_pieces(model_type: str, words: Counted, pieces: int, seeds: Counted = ()) -> list[tuple[Symbols, float]]:
    """The single symbols seen and up to `pieces` longer ones, with scores, in SentencePiece's order."""
    model = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder:
        path, seeds_path = Path(folder) / "words.tsv", Path(folder) / "seeds.tsv"
        seen, longest = _write_counts(path, words)
        if longest < 2:
            return [((symbol,), 0.0) for symbol in sorted(seen)]
        sentencepiece.SentencePieceTrainer.train(
            input=[str(path)],
            input_format="tsv",
            seed_sentencepieces_file=str(seeds_path) if _write_counts(seeds_path, seeds)[1] else "",
            model_writer=model,
            model_type=model_type,
            vocab_size=len(seen) + pieces + 1,  # and <unk>
            hard_vocab_limit=False,
            character_coverage=1.0,
            normalization_rule_name="identity",
            add_dummy_prefix=False,
            remove_extra_whitespaces=False,
            split_by_unicode_script=False,
            split_by_number=False,
            split_by_whitespace=False,
            max_sentencepiece_length=MAX_PIECE_SYMBOLS,
            max_sentence_length=1 << 20,
            bos_id=-1,
            eos_id=-1,
            num_threads=1,  # Unigram's result varies with it
            minloglevel=2,
        )
    trained = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return [
        (tuple(ord(character) - _FIRST_CHARACTER for character in trained.id_to_piece(index)), trained.get_score(index))
        for index in range(1, trained.get_piece_size())
    ]


def merged_pieces(words: Counted, pieces: int) -> list[Symbols]:
    """What BPE's merges make, in learned order."""
    return [piece for piece, _ in train_pieces("bpe", words, pieces) if len(piece) > 1][:pieces]
