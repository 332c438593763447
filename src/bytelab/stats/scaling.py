"""From IsoFLOP runs to optima and laws, with intervals from a bootstrap through both stages.

A replicate redraws every run's loss from its parabola's residuals, finds the optima again, and refits the laws.
Where the optima scatter about a law by more than the first stage explains, that excess is drawn too.
Every array of draws has the estimate first.
"""

import math
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from bytelab.stats import laws
from bytelab.stats.claims import ALPHA, Estimate
from bytelab.stats.isoflop import paraboloid_minimum, quadratic_terms, vertex

GROUP_TOLERANCE = 0.03
REACH = 0.1  # how far past the last run's bytes a minimum may lie and still enter the laws
MIN_POOLED_FREEDOM = 8
CONSTANTS = (*laws.LAW_ONE, "alpha_bytes", "beta_bytes", *laws.LAW_TWO, "inner_minimum")


@dataclass(frozen=True)
class Law:
    family: str
    language: str
    draws: dict[str, np.ndarray]
    flops_range: tuple[float, float]
    rate_range: tuple[float, float]
    missing: list[str]
    held_out: dict[str, float] = field(default_factory=dict)

    def __getitem__(self, constant: str) -> Estimate:
        if constant in ("L0", "E") and _may_be_logarithmic(self.draws):
            return Estimate()
        return Estimate.of_draws(self.draws[constant])


def _may_be_logarithmic(draws: dict[str, np.ndarray]) -> bool:
    """As γ nears zero, L0 and E grow without bound and cancel. The losses that they predict stay sound."""
    gamma = Estimate.of_draws(draws["gamma"])
    return gamma.low <= 0 <= gamma.high


@dataclass(frozen=True)
class Optimum:
    family: str
    language: str
    flops: float
    compression: Estimate
    bytes_per_parameter: Estimate
    bracketed: bool
    missing: str = ""


@dataclass(frozen=True)
class Fits:
    runs: pd.DataFrame  # with budgets and rates grouped
    curves: pd.DataFrame
    laws: list[Law]
    optima: list[Optimum]
    missing: list[str]
    # By family, language and budget: draws of L*, with a column for each rate whose curve is used.
    best_losses: dict[tuple[str, str, float], pd.DataFrame] = field(default_factory=dict)


def grouped(values: pd.Series) -> pd.Series:
    """Values within 3% of a group's least become its median."""
    groups, least = {}, -math.inf
    for value in np.unique(values):
        least = value if value > least * (1 + GROUP_TOLERANCE) else least
        groups[value] = least
    return values.groupby(values.map(groups)).transform("median")


def _residuals(design: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """Fitted values, residuals scaled up to the noise's own variance, and their degrees of freedom."""
    fitted = design @ np.linalg.lstsq(design, values, rcond=None)[0]
    freedom = len(values) - int(np.linalg.matrix_rank(design))
    return fitted, (values - fitted) * math.sqrt(len(values) / freedom) if freedom else np.empty(0), freedom


def _noise(residuals: np.ndarray, freedom: int, size: int, draws: int, rng: np.random.Generator) -> np.ndarray:
    """[draws, size]. The χ² factor gives Student's tails, since the noise's size is itself estimated."""
    if not freedom:
        return np.zeros((draws, size))
    scale = np.sqrt(freedom / rng.chisquare(freedom, (draws, 1)))
    return scale * rng.choice(np.concatenate([residuals, -residuals]), (draws, size))


def _first_stage(
    runs: pd.DataFrame, reach: float, draws: int, rng: np.random.Generator
) -> tuple[pd.DataFrame, np.ndarray]:
    """A row per curve, and the draws [1 + draws, curves, 3] of ln B*, ln N* and L*."""
    curves = [curve.sort_values("bytes") for _, curve in runs.groupby(["flops", "compression"])]
    logs = [np.log(curve.bytes.to_numpy()) for curve in curves]
    designs = [np.vander(x - x.mean(), 3) for x in logs]
    fits = [_residuals(design, curve.bpb.to_numpy()) for design, curve in zip(designs, curves, strict=True)]
    rows, values = [], np.full((1 + draws, len(curves), 3), np.nan)
    for number, (curve, x) in enumerate(zip(curves, logs, strict=True)):
        found, budget = vertex(x, curve.bpb.to_numpy()), curve.flops.iloc[0]
        ends = x[[0, -1]] + np.array([-1, 1]) * math.log1p(reach) - x.mean()
        used = bool(ends[0] <= found.log_bytes - x.mean() <= ends[1])
        if used:
            # Noise shrinks with the budget, so share residuals within one if it has enough.
            peers = [fit for fit, other in zip(fits, curves, strict=True) if other.flops.iloc[0] == budget]
            peers = peers if sum(fit[2] for fit in peers) >= MIN_POOLED_FREEDOM else fits
            noise = _noise(np.concatenate([p[1] for p in peers]), sum(p[2] for p in peers), len(x), draws, rng)
            a, b, c = np.linalg.lstsq(designs[number], np.vstack([curve.bpb, fits[number][0] + noise]).T, rcond=None)[0]
            # A replicate whose minimum leaves the runs takes the nearer end. Dropping it would narrow the interval.
            at = np.where(a > 0, np.clip(-b / (2 * a), *ends), np.where(b + a * ends.sum() > 0, *ends))
            size = np.interp(at + x.mean(), x, np.log(curve.parameters.to_numpy()))
            values[:, number] = np.stack([at + x.mean(), size, (a * at + b) * at + c], 1)
        row = {"flops": budget, "compression": curve.compression.iloc[0], "runs": len(x)}
        row["repeats"] = len(x) - len(np.unique(x))  # runs that differ from another by their seed alone
        row |= {"bracketed": found.open_side is None, "used": used, "needs": found.open_side or ""}
        for name, drawn in zip(("bytes", "parameters", "bpb"), values[:, number].T, strict=True):
            row |= Estimate.of_draws(drawn if name == "bpb" else np.exp(drawn)).columns(name)
        rows.append(row)
    return pd.DataFrame(rows), values


def _with_excess(drawn: np.ndarray, residuals: np.ndarray, freedom: int, rng: np.random.Generator) -> np.ndarray:
    """Add to draws [1 + draws, curves, series] the scatter about a law that they do not have already.

    The series share their random numbers, since an optimum with too many bytes has too few parameters.
    """
    replicates = drawn[1:]
    if freedom < 1:
        return np.concatenate([drawn[:1], np.full_like(replicates, np.nan)])
    total = (residuals**2).sum(0) / rng.chisquare(freedom, (len(replicates), 1, 1))
    excess = np.sqrt(np.maximum(0, total - replicates.var(0).mean(0)))
    signs = np.array([1, -1])[: drawn.shape[2]]
    return np.concatenate([drawn[:1], replicates + excess * signs * rng.normal(size=(*replicates.shape[:2], 1))])


def _linear_draws(design: np.ndarray, drawn: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    residuals = drawn[0] - design @ np.linalg.pinv(design) @ drawn[0]
    return _with_excess(drawn, residuals, len(design) - design.shape[1], rng)


def _weights(design: np.ndarray, drawn: np.ndarray) -> np.ndarray:
    """For Law I, from draws [1 + draws, curves] of ln B*. A flat curve places its minimum poorly, and counts less.

    Each optimum's variance is its own and the excess about the law, which is estimated by moments. Without repeated
    runs the noise is too uncertain to weigh by.
    """
    own, (_, residuals, freedom) = drawn[1:].var(0), _residuals(design, drawn[0])
    excess = max(0, np.mean(residuals**2) - own.mean()) if freedom else 0
    return (own + excess + own.mean() / 4 + 1e-12) ** -0.5  # the variances are estimates too, so they are shrunk


def _stacked(results: list[dict[str, float]]) -> dict[str, np.ndarray]:
    return {name: np.array([result[name] for result in results]) for name in results[0]}


def _second_stage(curves: pd.DataFrame, values: np.ndarray, rng: np.random.Generator) -> tuple[dict, list[str]]:
    c, t = np.log(curves.flops.to_numpy()), np.log(curves.compression.to_numpy())
    budgets, rates = len(np.unique(c)), len(np.unique(t))
    draws, missing = {name: np.full(len(values), np.nan) for name in CONSTANTS}, []
    have = f"found: optima {len(c)}, budgets {budgets}, rates {rates}"
    design = laws.law_one_design(c, t)
    if budgets >= 2 and np.linalg.matrix_rank(design) == design.shape[1]:
        sizes = _linear_draws(design, values[:, :, :2], rng)
        weights = _weights(design, values[:, :, 0]) if curves.repeats.any() else np.ones(len(c))
        draws |= _stacked([laws.law_one(design, drawn[:, 0], drawn[:, 1], weights) for drawn in sizes])
        if np.isnan(values[0, :, 1]).any():
            missing.append("N0 needs a `parameters` column; α and β come from the bytes alone.")
    if budgets < 2 or rates < 2 or len(c) < 4:
        missing.append(f"Law I in full needs 4 bracketed optima, at 2 budgets and 2 rates; {have}.")
    if rates >= 3:
        design = laws.rate_design(c, t)
        losses = _linear_draws(design, values[:, :, 2:], rng)
        draws["inner_minimum"] = np.array([laws.inner_minimum(design, drawn[:, 0]) for drawn in losses])
    if budgets >= 3 and rates >= 3 and len(c) >= 7:
        centred, observed = c - c.mean(), values[0, :, 2]
        best = laws.fit_law_two(centred, t, observed)
        residuals = observed - laws.law_two_losses(best, centred, t)
        losses = _with_excess(values[:, :, 2:], residuals[:, None], len(c) - len(best), rng)
        shapes = [best, *(laws.fit_law_two(centred, t, drawn[:, 0], best) for drawn in losses[1:])]
        draws |= _stacked([laws.law_two_constants(shape, c.mean()) for shape in shapes])
        if _may_be_logarithmic(draws):
            missing.append("L0 and E are not determined, since the interval of γ holds zero.")
    else:
        missing.append(f"Law II needs 7 bracketed optima, at 3 budgets and 3 rates; {have}.")
    return draws, missing


def predict(constants: dict, flops: float, rate: np.ndarray) -> dict[str, np.ndarray]:
    """B*, N* and L* by the two laws. The constants may be numbers or draws."""
    k = {name: np.asarray(value, float) for name, value in constants.items()}
    with np.errstate(all="ignore"):
        return {
            "bytes": k["B0"] * flops ** k["alpha"] * rate ** k["beta"],
            "parameters": k["N0"] * flops ** (1 - k["alpha"]) * rate ** (1 - k["beta"]),
            "bpb": k["L0"] * flops ** k["gamma"] + k["F"] * np.log(flops ** k["delta"] * rate / k["T0"]) ** 2 + k["E"],
        }


def _held_out(curves: pd.DataFrame, values: np.ndarray, rng: np.random.Generator) -> dict[str, float]:
    """Root-mean-square errors at the largest budget, of laws fitted without it."""
    is_last = (curves.flops == curves.flops.max()).to_numpy()
    if curves.flops.nunique() < 3:
        return {}
    constants = _second_stage(curves[~is_last], values[[0, 0]][:, ~is_last], rng)[0]
    last = curves[is_last]
    guess = predict({k: v[0] for k, v in constants.items()}, last.flops.iloc[0], last.compression.to_numpy())
    errors = {f"log_{name}_error": np.log(guess[name] / last[name].to_numpy()) for name in ("bytes", "parameters")}
    errors["bpb_error"] = guess["bpb"] - last.bpb.to_numpy()
    return {"flops": last.flops.iloc[0], **{name: float(np.sqrt(np.mean(e**2))) for name, e in errors.items()}}


def least_of(draws: np.ndarray) -> Estimate:
    """The least of several quantities, from their draws [1 + draws, quantities].

    The least of noisy values is too low, and the least of each replicate is lower still. So each quantity gets its own
    interval, and the upper ends take Bonferroni's correction for the choice among them.
    """
    low = min(Estimate.of_draws(column).low for column in draws.T)
    high = min(Estimate.of_draws(column, ALPHA / draws.shape[1]).high for column in draws.T)
    return Estimate(float(draws[0].min()), low, high)


def _optimum(key: tuple[str, str, float], runs: pd.DataFrame, draws: int, rng: np.random.Generator) -> Optimum:
    has_sizes = bool(runs.parameters.notna().all())
    x = np.log(runs.compression.to_numpy())
    y = np.log((runs.bytes / (runs.parameters if has_sizes else 1)).to_numpy())
    design = quadratic_terms(x - x.mean(), y - y.mean())
    if np.linalg.matrix_rank(design) < design.shape[1]:
        return Optimum(*key, Estimate(), Estimate(), False, "the paraboloid needs 3 rates, with 3 sizes each")
    fitted, residuals, freedom = _residuals(design, runs.bpb.to_numpy())
    replicates = fitted + _noise(residuals, freedom, len(x), draws if freedom else 0, rng)
    best_x, best_y = paraboloid_minimum(np.linalg.lstsq(design, np.vstack([runs.bpb, replicates]).T, rcond=None)[0])
    best_x, best_y = best_x + x.mean(), best_y + y.mean()
    inside = bool(x.min() <= best_x[0] <= x.max() and y.min() <= best_y[0] <= y.max())
    missing = (
        "" if inside else "the surface has no minimum" if np.isnan(best_x[0]) else "the minimum is outside the runs"
    )
    with np.errstate(over="ignore"):
        ratio = Estimate.of_draws(np.exp(best_y)) if has_sizes else Estimate()
        return Optimum(*key, Estimate.of_draws(np.exp(best_x)), ratio, inside, missing)


def rates_around_the_best(losses: pd.DataFrame) -> tuple[float, float]:
    """The nearest trained rate on each side of the best one whose loss is shown to be higher, or NaN.

    `losses` has draws of L* in a column for each rate. Whatever the shape of a loss with one minimum, that minimum
    lies between the two.
    """
    best = losses.iloc[0].idxmin()
    worse = pd.Series([rate for rate in losses if Estimate.of_draws((losses[rate] - losses[best]).to_numpy()).low > 0])
    return float(worse[worse < best].astype(float).max()), float(worse[worse > best].astype(float).min())


def _whatever_the_shape(optimum: Optimum, losses: pd.DataFrame | None, curves: pd.DataFrame) -> Optimum:
    """Widens the paraboloid's intervals to all that the rates which were trained leave open."""

    def holding(found: Estimate, low: float, high: float) -> Estimate:
        return Estimate(found.estimate, float(np.minimum(found.low, low)), float(np.maximum(found.high, high)))

    low, high = (math.nan, math.nan) if losses is None else rates_around_the_best(losses)
    near = curves[(curves.flops == optimum.flops) & ~(curves.compression < low) & ~(curves.compression > high)]
    ratios = near.bytes / near.parameters
    return replace(
        optimum,
        compression=holding(optimum.compression, low, high),
        bytes_per_parameter=holding(optimum.bytes_per_parameter, ratios.min(), ratios.max()),
    )


def fit_scaling(runs: pd.DataFrame, draws: int = 400, reach: float = REACH, seed: int = 0) -> Fits:
    """`runs` has family, language, flops, compression, bytes, parameters (which may be NaN) and bpb."""
    rng = np.random.default_rng(seed)
    all_runs, all_curves, found_laws, optima, missing = [], [], [], [], []
    best_losses = {}
    ordered = runs.sort_values(["flops", "compression", "bytes", "bpb"])  # so that the order of rows changes no draw
    for (family, language), group in ordered.groupby(["family", "language"]):
        group = group.assign(flops=grouped(group.flops), compression=grouped(group.compression))
        # Seeds of one size read slightly unequal text. Taken apart, two sizes could pass for the points of a parabola.
        same_size = group.groupby(["flops", "compression", "parameters"]).bytes.transform("mean")
        group["bytes"] = same_size.fillna(group.bytes)
        curves, values = _first_stage(group, reach, draws, rng)
        all_runs.append(group)
        all_curves.append(curves.assign(family=family, language=language))
        for count, what in (
            ((~curves.used).sum(), "unbracketed, and left out"),
            ((curves.used & ~curves.bracketed).sum(), f"unbracketed by less than {reach:.0%} in bytes, and kept"),
        ):
            missing += [f"{family}, {language}: {count} of {len(curves)} curves: {what}."] if count else []
        kept, values = curves[curves.used], values[:, curves.used.to_numpy()]
        for flops in kept.flops.unique():
            is_at = (kept.flops == flops).to_numpy()
            best_losses[family, language, flops] = pd.DataFrame(values[:, is_at, 2], columns=kept.compression[is_at])
        for flops, part in group.groupby("flops"):
            key = (family, language, flops)
            optima.append(_whatever_the_shape(_optimum(key, part, draws, rng), best_losses.get(key), kept))
        if group.flops.nunique() < 2:
            missing.append(f"{family}, {language}: the laws need runs at 2 budgets or more; there is 1.")
            continue
        constants, lacking = _second_stage(kept, values, rng)
        ranges = [(float(group[name].min()), float(group[name].max())) for name in ("flops", "compression")]
        found_laws.append(Law(family, language, constants, ranges[0], ranges[1], lacking, _held_out(kept, values, rng)))
        missing += [f"{family}, {language}: {line}" for line in lacking]
    return Fits(pd.concat(all_runs), pd.concat(all_curves, ignore_index=True), found_laws, optima, missing, best_losses)
