"""Rounding, sentences, and users' text on the page and in LaTeX."""

import math
import random
from types import SimpleNamespace

import pandas as pd
import pytest
from samples import TRICKY, compile_latex

from bytelab.report.latex import latex_table
from bytelab.report.page import Section, render
from bytelab.report.terms import explain
from bytelab.stats.claims import Estimate, within
from bytelab.stats.rounding import bounds, with_interval
from bytelab.stats.scaling import Fits
from bytelab.studies.findings import Findings
from bytelab.studies.scaling.answer import answer
from bytelab.studies.scaling.claims import Evidence, law_claims, parity_claims
from bytelab.studies.wording import effect_sentence


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        ((-0.45123, -0.45934, -0.44312), "−0.451 (−0.459 to −0.443)"),
        ((0.2312, 0.1049, 0.3211), "0.23 (0.10 to 0.32)"),
        ((123456, 118000, 129000), "123,000 (118,000 to 129,000)"),
        ((0.05, 0.0004, 0.0996), "0.0500 (0.0004 to 0.0996)"),
        ((0.006123, 0.006123, 0.006123), "0.006123"),
        ((2.5, math.nan, 3.0), "2.5 (? to 3)"),
        ((math.nan,) * 3, "–"),
    ],
)
def test_an_estimate_keeps_the_digits_that_its_interval_supports(numbers, text):
    assert with_interval(Estimate(*numbers)) == text


def test_rounding_moves_an_end_by_little_and_never_onto_zero():
    rng = random.Random(0)
    for _ in range(2000):
        half = 10 ** rng.uniform(-4, 4)
        low = half * rng.choice([-1, 1]) * 10 ** rng.uniform(-2, 1)
        found = Estimate(low + half, low, low + 2 * half)
        shown = float(bounds(found).partition(" ")[0].replace("−", "-").replace(",", ""))
        assert shown * low > 0 and abs(shown - low) <= half / 5


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({}, "A has a lower loss than B, by 0.200 bits per byte (95% interval 0.190 to 0.220)."),
        (
            {"estimate": 0.2, "low": 0.1, "high": 0.3, "text_low": 0.1, "text_high": 0.3},
            "a higher loss than B, by 0.20",
        ),
        ({"significant": False, "high": 0.01}, "is not shown to differ"),
        (
            {"significant": False, "p_holm": 0.08},
            "no verdict: after Holm's correction for the number of tests, p is 0.08",
        ),
        ({"text_high": 0.1}, "no verdict: over source documents the interval is -0.3 to 0.1"),
        ({"shortfall": "2 of its runs diverged"}, "this is no verdict: 2 of its runs diverged"),
    ],
)
def test_a_sentence_says_no_more_than_the_verdict_would(change, words):
    gain = {"estimate": -0.2, "low": -0.22, "high": -0.19, "text_low": -0.3, "text_high": -0.1, "significant": True}
    assert words in effect_sentence("A", "B", SimpleNamespace(**gain | {"shortfall": ""} | change))


def test_a_term_is_explained_once_where_it_first_appears():
    assert [[term for term, _ in own] for own in explain(["none", "the trunk", "trunk FLOPs"])] == [
        [],
        ["trunk"],
        ["FLOPs"],
    ]


def test_users_text_stays_text_on_the_page():
    markup = "<script>alert(1)</script>"
    summary = {
        "missing": 0,
        "claims": [],
        "notes": [markup],
        "provenance": [markup],
        "answer": [markup],
        "details": [markup],
        "setup": markup,
        "scale": markup,
    }
    page = render(
        markup, 0.01, [Section("study", markup, summary, [], [("t", pd.DataFrame({markup: [markup]}), "")])], []
    )
    assert "<script>" not in page
    assert page.count("&lt;script&gt;") == 13


def test_users_text_stays_text_in_latex(tmp_path):
    texts = [*TRICKY, r"\typeout{RAN}", "^^5ctypeout{RAN}", "[1] * & 50% #_$~", "Привет é ß þ --", "\\\\", "}"]
    table = pd.DataFrame({r"a_\typeout{RAN}": texts * 150, "x": 1.0, "x_low": 0.5, "x_high": 1.5})
    assert "RAN" not in compile_latex(latex_table(table), tmp_path).split()


@pytest.mark.parametrize(("rate", "words"), [(1, "one byte in each patch"), (4, "groups bytes")])
def test_a_latent_models_win_is_credited_to_grouping_only_if_it_groups(rate, words):
    nothing = Evidence(Fits(pd.DataFrame(), pd.DataFrame(), [], [], []), "en", pd.DataFrame(), Estimate(), [])
    win = within("", "", Estimate(-2, -3, -1), high=0).keyed("beats-plain")
    findings = Findings("", "", claims=[win, *law_claims(nothing), *parity_claims(nothing, None)])
    findings.tables["plain_bytes"] = pd.DataFrame({"compression": [2, rate]})
    assert words in answer(findings)[0]
