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


def train_pieces(
    model_type: str, words: Iterable[tuple[Sequence[int], int]], pieces: int
) -> list[tuple[Symbols, float]]:
    """The single symbols seen and up to `pieces` longer ones, with scores, in SentencePiece's order."""
    seen: set[int] = set()
    model, longest = io.BytesIO(), 0
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "words.tsv"
        with path.open("w", encoding="utf-8") as file:
            for word, count in words:
                seen.update(word)
                longest = max(longest, len(word))
                file.write("".join([chr(_FIRST_CHARACTER + symbol) for symbol in word]) + f"\t{count}\n")
        if longest < 2:
            return [((symbol,), 0.0) for symbol in sorted(seen)]
        sentencepiece.SentencePieceTrainer.train(
            input=[str(path)],
            input_format="tsv",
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


def merged_pieces(words: Iterable[tuple[Sequence[int], int]], pieces: int) -> list[Symbols]:
    """What BPE's merges make, in learned order."""
    return [piece for piece, _ in train_pieces("bpe", words, pieces) if len(piece) > 1][:pieces]
