import numpy as np
import pytest
import statsmodels.api as sm
import tokenization_scorer
from samples import SHARED, built, documents, local, needs_shared

from bytelab import Encoder, UserError, Vocabulary, build_vocabulary
from bytelab.config.specs import ParitySpec
from bytelab.intrinsic.cognition import cognition_draws
from bytelab.intrinsic.information import information_draws
from bytelab.intrinsic.morphology import morphology_draws
from bytelab.intrinsic.resources import Stimulus, read_lexical_decision, read_morphology
from bytelab.intrinsic.suite import suite_draws
from bytelab.stats.claims import Estimate

ENCODER = Encoder(Vocabulary.from_tokens([b" un", b"do", b"ing", b"doi", b" cat", b" cats", b"ng"], "longest-prefix"))
GOLD = [["un", "do"], ["un", "do", "ing"], ["cat", "s"], ["zz", "ing"]]


def streamed(texts):
    return ([text.encode()] for text in texts)


def test_morphology_counts_inner_boundaries_with_and_without_the_papers_filter():
    # un|do hits 1 of 1; un|doi|ng 1 of 2; cats is a token; " |z|z|ing" guesses 2 for 1, and " zz" is no token.
    scores = {name: draws[0] for name, draws in morphology_draws(GOLD, ENCODER).items()}
    assert scores == pytest.approx({"f1": 2 * 2 / (3 + 3), "coverage": 0.5, "f1_all_words": 2 * 3 / (5 + 5)})


def test_morphology_is_the_mean_over_resources():
    draws = suite_draws(streamed(["a b"]), ENCODER, {"one": GOLD, "two": GOLD[:1]}, [])
    assert draws["morphology_f1"][0] == pytest.approx((2 / 3 + 1) / 2)


def test_cognition_agrees_with_numpy_and_with_regression_residuals():
    rng, encoder = np.random.default_rng(0), Encoder(build_vocabulary(documents(), "bpe", 400))
    words = sorted(set(" ".join(documents(8)).split()))
    stimuli = [
        Stimulus(word, bool(i % 2), 500 + 9 * len(word) + rng.normal(0, 20), rng.random())
        for i, word in enumerate(words)
    ]
    plain, partial = [], []
    for group in (stimuli[::2], stimuli[1::2]):
        length = sm.add_constant([len(s.spelling) for s in group])
        chunkability = [1 - len(encoder.pieces(" " + s.spelling)) / len(s.spelling) for s in group]
        for values in ([s.rt for s in group], [s.accuracy for s in group]):
            plain.append(np.corrcoef(chunkability, values)[0, 1])
            partial.append(np.corrcoef([sm.OLS(v, length).fit().resid for v in (chunkability, values)])[0, 1])
    draws = cognition_draws(stimuli, encoder)
    assert [draws["score"][0], draws["score_without_length"][0]] == pytest.approx(np.abs([plain, partial]).mean(1))


def test_information_agrees_with_tokenization_scorer_and_with_counting():
    texts, vocabulary = documents(30, seed=1), build_vocabulary(documents(), "bpe", 400)
    encoder, own = Encoder(vocabulary, "longest-suffix"), Encoder(vocabulary)
    ids = [list(map(str, each)) for each in encoder.encode(texts)]
    words = [word for text in texts for word in text.replace(" ", "\n ").replace(".", "\n.").split("\n")]
    pieces = [piece for text in texts for piece in encoder.pieces(text)]
    assert (
        information_draws(streamed(["1234 5"]), Encoder(Vocabulary.from_tokens([b"123"])))["digits_per_token"][0]
        == 5 / 3
    )
    assert {name: draws[0] for name, draws in information_draws(streamed(texts), encoder).items()} == pytest.approx(
        {
            "renyi_efficiency": tokenization_scorer.score(ids, metric="renyi", power=2.5),
            "tokens_per_word": sum(map(len, ids)) / (30 * 60),
            "bytes_per_token": len("".join(texts).encode()) / sum(map(len, ids)),
            "decoding_difference": np.mean([encoder.pieces(word) != own.pieces(word) for word in words]),
            "bytes_per_pretoken": len("".join(texts).encode()) / len(words),
            "vocabulary_used": len({each for own in ids for each in own}) / 400,
            "split_character_share": np.mean([piece.decode(errors="ignore").encode() != piece for piece in pieces]),
            "digits_per_token": np.nan,
        },
        nan_ok=True,
    )


def test_intervals_over_documents_cover_the_value_of_the_whole_language():
    encoder = Encoder(build_vocabulary(documents(), "bpe", 400))
    texts = documents(3000, seed=1, words=20)
    truth = information_draws(streamed(texts), encoder)["bytes_per_token"][0]
    found = [
        Estimate.of_draws(information_draws(streamed(texts[n::60]), encoder)["bytes_per_token"]) for n in range(60)
    ]
    assert np.mean([each.low <= truth <= each.high for each in found]) >= 0.85
    assert np.median([each.high - each.low for each in found]) < 6 * np.std([each.estimate for each in found])


def test_the_published_formats_are_read_and_null_is_a_word(tmp_path):
    (tmp_path / "a.tsv").write_text("nulls\tnull @@s\t100\nflies\tfly @@s\t100\nnan\tnan\t000\n")
    (tmp_path / "b.csv").write_text(
        ",Word,Gold_standard_segmentation,Origin\n0,none,\"['no', 'ne']\",Ladec\n1,undo,\"['un', 'do']\",UnBlend\n"
    )
    (tmp_path / "c.csv").write_text(
        "Spelling;Lexicality;RT;Accuracy\nnull;W;1.200,5;0,9\nnan;N;600;1\nNone;W;NA;1\n" + "a;w;1;1\n" * 2
    )
    assert read_morphology(tmp_path / "a.tsv", "sig") == {"sig": [["null", "s"], ["nan"]]}
    assert read_morphology(tmp_path / "b.csv", "") == {"Ladec": [["no", "ne"]], "UnBlend": [["un", "do"]]}
    assert read_lexical_decision(tmp_path / "c.csv")[:2] == [
        Stimulus("null", True, 1200.5, 0.9),
        Stimulus("nan", False, 600, 1),
    ]


def test_a_cell_is_never_run_as_code(tmp_path):
    (tmp_path / "b.csv").write_text("Word,Gold_standard_segmentation\na,list('a')\n")
    with pytest.raises(UserError, match=r"line 2.*not a list of morphs"):
        read_morphology(tmp_path / "b.csv", "")


@needs_shared
@pytest.mark.parametrize(("language", "papers"), [("fra", 1.2), ("vie", 1.4), ("arb", 1.6), ("rus", 2.0), ("hin", 2.6)])
def test_parity_is_near_the_papers(language, papers, store):
    spec = ParitySpec(*(local(SHARED / "parallel" / f"{name}.txt") for name in (language, "eng")))
    assert built(spec, store)["parity"] == pytest.approx(papers, abs=0.11)


def test_a_resource_is_one_however_its_name_is_typed_and_incomplete_rows_are_counted(tmp_path, caplog):
    rows = "".join(f"undo,\"['un', 'do']\",{origin}\n" for origin in ("LADEC", "ladec"))
    (tmp_path / "m.csv").write_text("Word,Gold_standard_segmentation,Origin\n" + rows)
    assert read_morphology(tmp_path / "m.csv", "") == {"LADEC": [["un", "do"]] * 2}
    (tmp_path / "d.csv").write_text("spelling,lexicality,rt,accuracy\n" + "a,W,500,1\n" * 4 + "b,W,,1\n")
    assert len(read_lexical_decision(tmp_path / "d.csv")) == 4
    assert "1 of 5 rows lack" in caplog.text
