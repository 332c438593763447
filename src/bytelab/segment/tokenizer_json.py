"""Reads a tokenizer.json, and finds out whether our kernels would give the very ids that its library gives."""

import json
import unicodedata
from dataclasses import replace
from pathlib import Path
from typing import Any

from bytelab.config.pretokenizers import PATTERNS
from bytelab.corpus.overlap import Sketch
from bytelab.corpus.text import Text
from bytelab.errors import UserError
from bytelab.files import require_format
from bytelab.segment.batching import at_a_space
from bytelab.segment.export import FORMAT, pre_tokenizer_json
from bytelab.segment.libraries import AddedTokens, HuggingFace, Published
from bytelab.segment.patterns import NAMES
from bytelab.segment.pretokenize import pretokenize
from bytelab.segment.spelling import ALPHABET, unspell
from bytelab.segment.vocabulary import BYTES, LIBRARY, Vocabulary, with_fallback_bytes

Json = dict[str, Any]
_OWN_METHODS = {"BPE": "merges", "WordPiece": "longest-prefix", "Unigram": "likelihood"}
_MATCHING_FLAGS = ("single_word", "lstrip", "rstrip")


def _steps(component: Json | None) -> list[Json]:
    """With sequences flattened, and without what changes only offsets."""
    if component and component["type"] == "Sequence":
        inner = component.get("pretokenizers") or component.get("normalizers") or []
        return [step for each in inner for step in _steps(each)]
    return [component | {"trim_offsets": None}] if component else []


def _named_pretokenizer(steps: list[Json]) -> str:
    """Empty if we have no kernel for it."""
    (gpt2,) = _steps(pre_tokenizer_json("gpt2", capped=False))
    if steps == [*_steps({"type": "Digits", "individual_digits": True}), gpt2]:
        return "smollm"
    if steps and steps[0].get("invert") and steps[0].get("behavior") == "Removed":  # ours leave nothing unmatched
        steps = [steps[0] | {"behavior": "Isolated", "invert": False}, *steps[1:]]
    for name in (name for name in NAMES if name != "phrases"):
        split = {"type": "Split", "pattern": {"Regex": PATTERNS[name]}, "behavior": "Isolated", "invert": False}
        if steps in ([*_steps(split), gpt2 | {"use_regex": False}], _steps(pre_tokenizer_json(name, capped=False))):
            return name
    return ""


def _changes(content: Json, tokens: list[bytes], byte_level: bool) -> list[str]:
    """The settings by which it can change or lose text."""
    model, changes = content["model"], [f"the normalizer {step['type']}" for step in _steps(content["normalizer"])]
    for step in _steps(content["pre_tokenizer"]):
        keeps_all = step.get("invert") and step.get("pattern", {}).get("Regex") in PATTERNS.values()
        is_cut = step["type"] in ("ByteLevel", "Split", "Digits", "Punctuation")
        if not is_cut or step.get("add_prefix_space") or (step.get("behavior") == "Removed" and not keeps_all):
            changes.append(f"the pre_tokenizer {step['type']}")
    if any(each["lstrip"] or each["rstrip"] for each in content["added_tokens"] if not each["special"]):
        changes.append("added tokens that strip white space")
    if model["type"] in ("WordLevel", "WordPiece") or model.get("end_of_word_suffix") or _bpe_prefix(model):
        changes.append(f"the model {model['type']}")
    in_utf8 = {*BYTES[:0xC0], *BYTES[0xC2:0xF5]}
    if not byte_level or in_utf8 - set(tokens):
        changes.append("bytes that have no token" if byte_level else "tokens that are characters and not bytes")
    return changes


def _bpe_prefix(model: Json) -> bool:
    return model["type"] == "BPE" and bool(model.get("continuing_subword_prefix"))


def _added(content: Json) -> tuple[AddedTokens, ...]:
    """The library finds those that match the raw text first, and those that match the normalised text between them."""
    passes = ([each for each in content["added_tokens"] if each["normalized"] == second] for second in (False, True))
    return tuple(
        AddedTokens(
            tuple(each["content"].encode() for each in own),
            tuple(-1 if each["special"] else each["id"] for each in own),
        )
        for own in passes
        if not all(each["special"] for each in own)
    )


def _fast_pretokenizer(content: Json) -> str:
    """Its name if all that the tokenizer does is something that our kernels do exactly, and otherwise empty."""
    model, name = content["model"], _named_pretokenizer(_steps(content["pre_tokenizer"]))
    if not name or model["type"] != "BPE" or model.get("end_of_word_suffix") or _bpe_prefix(model):
        return ""
    if [step["type"] for step in _steps(content["normalizer"])] not in ([], ["NFC"]):
        return ""
    merged = {part for left, right in model["merges"] for part in (left, right, left + right)}
    for each in content["added_tokens"]:
        token = each["content"]
        has_a_safe_space = at_a_space(token.encode(), -len(token.encode()), 0) is not None
        if has_a_safe_space or not unicodedata.is_normalized("NFC", token):
            return ""
        if not each["special"] and any(each[flag] for flag in _MATCHING_FLAGS):
            return ""
        is_a_word = model.get("ignore_merges") and len(pretokenize(Text.of([token]), name)) == 1
        if each["special"] and token in model["vocab"] and (token in merged or len(token) == 1 or is_a_word):
            return ""  # ordinary text can give this special token
    return name


def _tokens(content: Json, ids: dict[str, int], byte_level: bool, prefix: str) -> tuple[list[bytes], set[int]]:
    """By id; and the ids that go on a word."""
    added = {each["id"]: each for each in content["added_tokens"]}
    tokens, continuing = [b""] * (max([*ids.values(), *added], default=-1) + 1), set()
    for name, index in ids.items():
        if prefix and name.startswith(prefix) and name != prefix:
            name = name.removeprefix(prefix)
            continuing.add(index)
        if not byte_level or set(name).issubset(ALPHABET):
            tokens[index] = unspell(name) if byte_level else name.encode()
    for index, each in added.items():
        tokens[index] = b"" if each["special"] else tokens[index] or each["content"].encode()
    return tokens, continuing


def _is_ours(content: Json, ours: Json) -> str:
    """The pre-tokenizer of a file that we wrote, unless it has been changed since."""
    if content["normalizer"] or content["added_tokens"] or content["model"].get("ignore_merges"):
        return ""
    # A file of release 86768d8 names none, and leaves out the cap that it was built with.
    names, capped = ([ours["pretokenizer"]], True) if "pretokenizer" in ours else (["gpt2", "phrases"], False)
    steps = _steps(content["pre_tokenizer"])
    return next((name for name in names if _steps(pre_tokenizer_json(name, capped)) == steps), "")


def from_tokenizer_json(text: str, path: Path) -> Vocabulary:
    from tokenizers import Tokenizer

    try:
        tokenizer = Tokenizer.from_str(text)
    except Exception as error:  # the library raises nothing narrower
        raise UserError(f"{path} is not a tokenizer.json: {error}. Check the file.") from None
    content = json.loads(tokenizer.to_str())  # one spelling of merges, and every default filled in
    model, ours = content["model"], json.loads(text)["model"].get("bytelab") if '"bytelab"' in text else None
    byte_level = any(step["type"] == "ByteLevel" for step in _steps(content["pre_tokenizer"]))
    is_unigram, prefix = model["type"] == "Unigram", model.get("continuing_subword_prefix") or ""
    ids = {name: index for index, (name, _) in enumerate(model["vocab"])} if is_unigram else model["vocab"]
    tokens, continuing = _tokens(content, ids, byte_level, prefix)
    scores = [score for _, score in model["vocab"]] if is_unigram else None
    if scores:
        scores += [min(scores)] * (len(tokens) - len(scores))
    if model.get("byte_fallback"):
        tokens, scores = with_fallback_bytes(tokens, scores)
    only_own = "the model WordLevel" if model["type"] not in _OWN_METHODS else ""
    only_own = "end_of_word_suffix" if model.get("end_of_word_suffix") else only_own
    only_own = "continuing_subword_prefix in a BPE" if _bpe_prefix(model) else only_own
    # The library keeps the last of two equal merges.
    merges = [(ids[left], ids[right]) for left, right in model["merges"]] if "merges" in model else None
    vocabulary = Vocabulary(
        tuple(tokens),
        LIBRARY if only_own else "dropout" if model.get("dropout") else _OWN_METHODS[model["type"]],
        None if merges is None or only_own else tuple(reversed(dict.fromkeys(reversed(merges)))),
        tuple(scores) if scores else None,
        frozenset(continuing) if prefix else None,
    )
    if ours:
        require_format(ours.get("format"), FORMAT, path)
        if stated := ours.get("learned_from"):
            vocabulary = replace(vocabulary, learned_from=(stated[0], Sketch(*stated[1])))
        if "method" in ours and (pretokenizer := _is_ours(content, ours)):  # an extension states none
            own_merges = vocabulary.merges if ours["merges"] is None else tuple(map(tuple, ours["merges"]))
            own_scores = ours["scores"] and tuple(ours["scores"])
            return replace(
                vocabulary, method=ours["method"], merges=own_merges, scores=own_scores, pretokenizer=pretokenizer
            )
    if model.get("dropout") and only_own:
        raise UserError(f"{path}: `dropout` together with {only_own} gives ids that cannot be repeated. Remove it.")
    published = Published(
        HuggingFace(tokenizer, byte_level),
        byte_level,
        tuple(_changes(content, tokens, byte_level)),
        _added(content),
        nfc=bool(_steps(content["normalizer"])),
        whole_words=bool(model.get("ignore_merges")),
        unknown_id=model.get("unk_id") if is_unigram else ids.get(model.get("unk_token")),
        max_word_characters=model.get("max_input_chars_per_word"),
        only_own=only_own,
        dropout=model.get("dropout"),
    )
    return replace(vocabulary, pretokenizer=_fast_pretokenizer(content), published=published)
