"""The pre-tokenizers. Each cuts text into the pre-tokens that no token may cross, by a regular expression."""

import re

from bytelab.errors import UserError, unknown

DEFAULT = "gpt2"
MAX_PRETOKEN_BYTES = 512  # a longer one is cut, so that no builder or method is quadratic in the text
NEAR_CEILING = 0.95

_GPT2 = r"""'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"""
_ENDING = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_PREFIX, _UPPER, _LOWER = r"[^\r\n\p{L}\p{N}]?", r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_LLAMA3 = rf"{_ENDING}|{_PREFIX}\p{{L}}+|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{_SPACES}"
_WORD = rf"{_PREFIX}{_UPPER}*{_LOWER}+{_ENDING}?|{_PREFIX}{_UPPER}+{_LOWER}*{_ENDING}?"
PATTERNS = {
    "gpt2": _GPT2,
    "gpt4o": rf"{_WORD}|\p{{N}}{{1,3}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}",
    "llama3": _LLAMA3,
    "qwen": _LLAMA3.replace("{1,3}", ""),
    # GPT-2's, after each digit has been cut out.
    "smollm": _GPT2.replace(r" ?\p{N}+", r"\p{N}").replace(r"(?!\S)", r"(?![^\s\p{N}])"),
    # GPT-2's, but words that one space separates stay together.
    "phrases": _GPT2.replace(r" ?\p{L}+", r" ?\p{L}+(?: \p{L}+)*"),
    "whitespace": r" ?\S+|\s+(?!\S)|\s+",
    "none": r"[\s\S]+",
}


def pattern_of(pretokenizer: str) -> str:
    return PATTERNS.get(pretokenizer, pretokenizer)


def checked(pretokenizer: str, where: str = "pretokenizer") -> str:
    """Its name if it has one, and otherwise the expression. A bare word is taken for a misspelt name."""
    if name := next((name for name, pattern in PATTERNS.items() if pretokenizer in (name, pattern)), None):
        return name
    if re.fullmatch(r"[\w.-]*", pretokenizer):
        raise unknown("pre-tokenizer", pretokenizer, PATTERNS, where)
    from tokenizers import Regex

    try:
        Regex(pretokenizer)
    except Exception as error:  # the library raises nothing narrower
        raise UserError(f"{where}: {error}. Give a regular expression, or one of {', '.join(PATTERNS)}.") from None
    return pretokenizer


def with_phrases(pretokenizer: str) -> str:
    """The same, but words that one space separates stay together. SuperBPE's later merges need that."""
    if pretokenizer in ("gpt2", "phrases", "none"):
        return pretokenizer.replace("gpt2", "phrases")
    pattern = pattern_of(pretokenizer)
    return rf"(?:{pattern})(?:(?<=[\p{{L}}\p{{M}}])(?= \p{{L}})(?:{pattern}))*"


def near_ceiling(bytes_per_token: float, bytes_per_pretoken: float, pretokenizer: str = "") -> str | None:
    """A note, if a larger or better vocabulary has little left to gain."""
    if bytes_per_token < NEAR_CEILING * bytes_per_pretoken:
        return None
    cause = f"the pre-tokenizer {pretokenizer}" if pretokenizer else "its pre-tokenizer"
    return (
        f"At {bytes_per_token:.2f} bytes a token, it is near the ceiling of {bytes_per_pretoken:.2f} that "
        f"{cause} sets for any vocabulary on this text."
    )
