"""IsoFLOP optima, the two laws, and each language's best rate."""

import math

import pandas as pd

from bytelab.config.records import EntropyRecord, ParityRecord, RunRecord
from bytelab.config.schema import Config
from bytelab.stats.claims import Estimate
from bytelab.stats.scaling import CONSTANTS, Fits, fit_scaling, least_of
from bytelab.studies.findings import Findings, Result, built, runs_table, span
from bytelab.studies.held_out import HeldOut
from bytelab.studies.labels import Role
from bytelab.studies.scaling.claims import Evidence, law_claims, parity_claims
from bytelab.studies.scaling.plan import DOUBLED
from bytelab.studies.scaling.settings import Settings
from bytelab.studies.wording import budget_label, quoted

PAPER_SCALE = "1,308 runs of 25M to 6.4B parameters, at 5e18 to 2e21 FLOPs"
RATE_TOLERANCE = 0.02
_CURVE = ["family", "language", "flops", "compression"]


def _laws(fits: Fits) -> pd.DataFrame:
    return pd.DataFrame(
        {"family": law.family, "language": law.language, "constant": name, **vars(law[name])}
        for law in fits.laws
        for name in CONSTANTS
    )


def _optima(fits: Fits) -> pd.DataFrame:
    return pd.DataFrame(
        {
            **{name: getattr(optimum, name) for name in ("family", "language", "flops", "bracketed", "missing")},
            **optimum.compression.columns("compression"),
            **optimum.bytes_per_parameter.columns("bytes_per_parameter"),
        }
        for optimum in fits.optima
    )


def _languages(results: list[Result], optima: pd.DataFrame, budget: float, home: str) -> pd.DataFrame:
    parities = {home: 1.0, home + DOUBLED: 2.0}
    parities |= {str(labels.language): record["parity"] for labels, record in built(results, Role.PARITY, ParityRecord)}
    rows = optima[(optima.family == "latent") & (optima.flops == budget)]
    return rows.assign(parity=rows.language.map(parities))


def _against_plain(fits: Fits, plain: Fits | None, family: str, home: str) -> tuple[pd.DataFrame, Estimate]:
    """At each budget, the loss of that family at its best rate, less that of a plain byte model; and their mean.

    The mean is over all those budgets at one rate, the best of those that all of them have.
    """
    rows, differences = [], []
    for (_, _, flops), theirs in plain.best_losses.items() if plain else ():
        if (ours := fits.best_losses.get((family, home, flops))) is not None:
            differences.append(ours - theirs.to_numpy())
            row = {"flops": flops, "compression": ours.iloc[0].idxmin(), family: ours.iloc[0].min()}
            rows.append(row | {"plain": theirs.iloc[0, 0], **vars(least_of(differences[-1].to_numpy()))})
    means = (sum(differences[1:], differences[0]) / len(differences)).dropna(axis="columns") if rows else pd.DataFrame()
    return pd.DataFrame(rows), least_of(means.to_numpy()) if means.size else Estimate()


def _accounts(runs: pd.DataFrame) -> pd.DataFrame:
    """Where the FLOPs went, and how near each grid came to its nominal values."""
    shares = runs.assign(
        budget_miss=(runs.flops_reached / runs.flops - 1).abs(),
        local_share=runs.local_flops / runs.flops_reached,
        padding_share=runs.padding_flops / runs.flops_reached,
    )
    return shares.groupby(["family", "language", "variant", "compression"], as_index=False).agg(
        runs=("id", "size"),
        test_compression=("compression_reached", "mean"),
        worst_budget_miss=("budget_miss", "max"),
        least_local_share=("local_share", "min"),
        most_local_share=("local_share", "max"),
        padding_share=("padding_share", "mean"),
        overflow_share=("overflow_share", "mean"),
    )


def _entropy_models(results: list[Result]) -> pd.DataFrame:
    losses = {labels.language: run["bpb"] for labels, run in built(results, Role.ENTROPY_MODEL, RunRecord)}
    return pd.DataFrame(
        labels.columns()
        | {
            "bpb": losses.get(labels.language),
            "training_flops": record["training_flops"],
            "scoring_flops": record["scoring_flops"],
        }
        for labels, record in built(results, Role.ENTROPIES, EntropyRecord)
    )


def _for_a_paper(findings: Findings, curves: pd.DataFrame) -> None:
    family = "latent" if "latent" in set(curves.family) else "subword"
    rows = curves[curves.family == family].sort_values(["flops", "compression"])
    budgets = rows.flops.map(budget_label).astype(str) + " FLOPs"
    rows = rows.assign(budget=budgets, estimate=rows.bpb, low=rows.bpb_low, high=rows.bpb_high)
    claims = {"α": findings.claim("alpha-is-half"), "β": findings.claim("beta-is-half")}
    claims["Its difference from a plain byte model, over all budgets,"] = findings.claim("beats-plain")
    estimates = "".join(f" {name} is {quoted(own)}." for name, own in claims.items() if math.isfinite(own.estimate))
    findings.for_a_paper(
        rows.assign(bytes_per_piece=rows.compression.round(2)),
        "bytes_per_piece",
        "budget",
        f"The test loss of the best size of {family} model, in bits per byte, with its 95% interval.{estimates}",
    )


def analyse(results: list[Result], config: Config) -> Findings:
    settings: Settings = config.studies.scaling
    home = config.language_of(settings.corpus)
    runs = runs_table(results)
    runs = runs[(runs.role == Role.GRID) & (runs.status == "done")]
    held_out, is_plain = HeldOut.of(results, settings.corpus, config.training.eval_bytes), runs.family == "byte"
    if is_plain.all():
        nothing = Evidence(Fits(runs, pd.DataFrame(), [], [], []), home, pd.DataFrame(), Estimate(), [])
        return Findings("no finished run", PAPER_SCALE, claims=[*law_claims(nothing), *parity_claims(nothing, None)])
    fits = fit_scaling(runs[~is_plain], settings.bootstrap)
    plain = fit_scaling(runs[is_plain], settings.bootstrap, seed=1) if is_plain.any() else None
    against_plain, mean_lead = _against_plain(fits, plain, "latent", home)
    budgets = " to ".join(dict.fromkeys(map(budget_label, (runs.flops.min(), runs.flops.max()))))
    scale = f"{len(runs)} runs of {span(runs.parameters)} parameters, at {budgets} FLOPs, {held_out}"
    findings = Findings(scale, PAPER_SCALE)

    optima, accounts = _optima(fits), _accounts(runs)
    languages = pd.DataFrame()
    if settings.languages:
        languages = _languages(results, optima, settings.languages.budget, home)
        if unknown := list(languages[languages.parity.isna()].language):
            findings.details.append(
                f"Parity is not measured for {', '.join(unknown)}: give each corpus its `parallel`."
            )
    bpe_rate = runs[runs.is_bpe.eq(True)].compression.max() if "is_bpe" in runs else math.nan
    missing = sum(not result.record for result in results if result.labels.role == Role.GRID)
    design = Evidence(
        fits, home, against_plain, mean_lead, [held_out.shortfall, f"{missing} runs are missing" if missing else ""]
    )
    findings.claims = [*law_claims(design, bpe_rate), *parity_claims(design, languages if len(languages) else None)]
    findings.details += fits.missing
    for row in accounts[accounts.family == "latent"].itertuples():
        if abs(row.test_compression / row.compression - 1) > RATE_TOLERANCE:
            reached = f"{row.test_compression:.2f} bytes a patch on test text"
            findings.notes.append(f"{row.language}: the threshold for T = {row.compression:g} gives {reached}.")

    every = [fits, *([plain] if plain else [])]
    curves = pd.concat([each.curves for each in every], ignore_index=True)
    curves = curves[[*_CURVE, *(name for name in curves if name not in _CURVE)]]
    minima = curves[[*_CURVE, "bytes", "bpb"]].rename(columns={"bytes": "best_bytes", "bpb": "best_bpb"})
    points = pd.concat(each.runs for each in every)[[*_CURVE, "parameters", "bytes", "bpb"]].merge(minima, on=_CURVE)
    at_home = curves[(curves.language == home) & curves.used]
    best_rates = optima[optima.bracketed][[*_CURVE]].rename(columns={"compression": "best_compression"})
    mapped = points[points.language == home]
    mapped = mapped[mapped.groupby("family").compression.transform("nunique") > 1]
    findings.tables = {
        "laws": _laws(fits),
        "curves": curves,
        "optima": optima,
        "held_out": pd.DataFrame({"family": law.family, **law.held_out} for law in fits.laws if law.held_out),
        "accounts": accounts,
        "entropy_models": _entropy_models(results),
        "isoflop": points[points.language == home],
        "heat_map": mapped.assign(bytes_per_parameter=mapped.bytes / mapped.parameters),
        "plain_bytes": against_plain,
        "subwords": _against_plain(fits, plain, "subword", home)[0],
        "compute": at_home[at_home.family != "byte"],
        "loss_by_rate": at_home.merge(best_rates, on=_CURVE[:3], how="left"),
        "languages": languages,
    }
    findings.shown = {
        "laws": "The laws' constants with 95% intervals. alpha_bytes and beta_bytes come from B* alone.",
        "optima": "The paraboloid's minimum at each budget. The interval of its rate reaches the nearest trained "
        "rates that are shown to be worse, since nothing is known of the shape between them. "
        "One that is not bracketed is an extrapolation.",
        "plain_bytes": "The latent model at its best rate against the best plain byte model, in bits per byte. "
        "One that does no better gets nothing from its global model, and its best rate means little.",
        "subwords": "The subword model at its best rate against the best plain byte model, in bits per byte.",
        "held_out": "Root-mean-square errors at the largest budget, of laws fitted without it.",
        "accounts": "Rates reached, and where the FLOPs went. Padding is outside the budget; overflow is the share of "
        "test bytes whose patch found no slot.",
        "entropy_models": "The entropy models. Their FLOPs are outside the budgets.",
    }
    _for_a_paper(findings, at_home)
    return findings
