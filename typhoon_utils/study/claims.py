"""Verdicts on claims of the form "this model beats that one", with what limits each."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import pandas as pd

from typhoon_utils import verify
from typhoon_utils.models.registry import MODELS, is_deterministic
from typhoon_utils.study.papers import LEADS_H
from typhoon_utils.study.settings import Settings

SIZE_LEAD_H = 24
MOST_CLAIMS_IN_WORDS = 5
COLUMNS = ["claim", "verdict", "size_km", "size_low_km", "size_high_km", "model", "baseline", "seeds", "note"]


class Claim(NamedTuple):
    text: str
    model: str
    baseline: str
    note: str = ""
    testable: bool = True  # by this run's recipe; the note says why not


def judged(claims: Sequence[Claim], errors: pd.DataFrame) -> pd.DataFrame:
    """A row for each claim whose two models are among one sample's `errors`.

    The verdict covers the ConvLSTM paper's leads, and the size is the difference at 24 h. Errors with one lead, such
    as a single step's, are judged at that.
    """
    if errors["lead_h"].nunique() > 1:
        errors = errors[errors["lead_h"].isin(LEADS_H)]
    seeds, rows = verify.seed_counts(errors), []
    for text, model, baseline, note, testable in claims:
        by_lead = verify.paired_differences(errors, [(model, baseline)]).set_index("lead_h")
        if len(by_lead):
            size = by_lead.loc[SIZE_LEAD_H] if SIZE_LEAD_H in by_lead.index else by_lead.iloc[-1]
            count = min((seeds[name] for name in (model, baseline) if not is_deterministic(name)), default=None)
            verdict = marked(verdict_of(by_lead["verdict"]), seeds=count, testable=testable)
            rows.append([text, verdict, *size[["difference_km", "low_km", "high_km"]], model, baseline, count, note])
    return pd.DataFrame(rows, columns=COLUMNS).astype({"seeds": "Int64"})


def verdict_of(by_lead: pd.Series) -> str:
    """A lead counts for or against a claim only if the 95% interval leaves out zero."""
    better, worse = (by_lead.index[by_lead == way] for way in ("better", "worse"))
    if len(better) and len(worse):
        return f"Mixed: holds at {leads_in_words(better)}, reversed at {leads_in_words(worse)}"
    if len(better):
        return "Holds" if len(better) == len(by_lead) else f"Holds at {leads_in_words(better)} only"
    if len(worse):
        return "Reversed" if len(worse) == len(by_lead) else f"Reversed at {leads_in_words(worse)} only"
    return "No clear difference"


def marked(verdict: str, *, seeds: int | None, testable: bool) -> str:
    limits = [limit for limit, holds in {"no fair test": not testable, "one seed": seeds == 1}.items() if holds]
    return f"{verdict} ({'; '.join(limits)})" if limits else verdict


def in_words(paper: str, verdicts: pd.DataFrame) -> str:
    """One paper's table of verdicts, as sentences. Of a long one, the first claim is its main one."""
    fair = verdicts[~verdicts["verdict"].str.contains("no fair test")]
    if fair.empty:
        return f"This run is no fair test of the {paper} paper's claims: the table says how they fell here, and why."
    named = fair if len(fair) <= MOST_CLAIMS_IN_WORDS else fair[:1]
    sentences = [f"“{row.claim}”: {row.verdict[0].lower()}{row.verdict[1:]}." for row in named.itertuples()]
    if len(named) < len(fair):
        sentences.append(f"The table has {len(verdicts) - 1} more.")
    elif len(fair) < len(verdicts):
        sentences.append("This run is no fair test of the rest: the table says how they fell here, and why.")
    return f"Verdicts on the {paper} paper. {' '.join(sentences)}"


def memory_limit(settings: Settings) -> tuple[str, bool]:
    """A claim's note, and whether the recipe can test one about memory."""
    if (settings.convlstm_window or settings.convlstm_truncation) > 1:
        return "", True
    return "The gradient is cut at every frame, so the network is not taught what to remember.", False


def sweep_verdict(errors: pd.DataFrame, settings: Settings) -> pd.DataFrame:
    """The paper's weight of 0.5 against the best of the others, from the errors of models named sweep-0.1 and so on."""
    errors = errors.assign(model=errors["model"].str.replace("sweep-", "a = "))
    best_other = errors[errors["model"] != "a = 0.5"].groupby("model")["error_km"].mean().nsmallest(1).index
    note, testable = memory_limit(settings)
    if settings.sweep_warm_start:
        note, testable = "Every weight starts from Model 2's network, which favours its own.", False
    note = f"At 6 h on validation storms, after {settings.sweep_epochs} epoch(s), against the best other. {note}"
    text = "An equal blend of the last two cells is best"
    return judged([Claim(text, "a = 0.5", other, note.strip(), testable) for other in best_other], errors)


def pairs(claims: Sequence[Claim], models: Sequence[str]) -> list[tuple[str, str]]:
    """Every model against persistence, the claims' pairs, and a user's models against every other."""
    chosen = [(model, "persistence") for model in models] + [(claim.model, claim.baseline) for claim in claims]
    chosen += [(model, other) for model in models if model not in MODELS for other in models]
    return [(model, other) for model, other in dict.fromkeys(chosen) if model != other]


def convlstm_limits(settings: Settings) -> str:
    """How the test of that paper departs from its experiment."""
    fields = "parametric fields, not on its reanalysis" if settings.fields == "parametric" else "this run's fields"
    limits = [f"The ConvLSTM paper's claims, tested on {fields}."]
    if settings.folds > 1:
        limits.append("Few storms have fields, so those storms are cross-validated.")
    if settings.pretrains:
        limits.append("Unlike the paper's, the networks first learnt the marker on parametric fields.")
    if not settings.convlstm_window:
        limits.append("Training runs through whole storms, where the paper has separate windows.")
    return " ".join(limits)


def clstm_limits(settings: Settings, differences: str) -> str:
    years = "{} to {}".format(*settings.clstm_test_seasons)
    text = f"The C-LSTM paper's claims, for one sea's storms of {years}: one 3 h step, from inputs that see ahead."
    if differences:
        text += f" This run differs from its experiment ({differences}); the profile south-china-sea comes closest."
    return f"{text} The paper uses IBTrACS's merged columns, and ranks by Eq. 10 where these sizes are in km."


def fusion_in_words(differences: pd.DataFrame, raw: str, redrawn: str, fused: str) -> str:
    """What Model 3's two parts are each worth, from the `paired_differences` at one lead."""
    gaps = differences.set_index(["model", "baseline"])
    if (fused, raw) not in gaps.index:
        return f"No case reaches {SIZE_LEAD_H} h."
    whole, redrawing, fusing = (
        f"{gaps.loc[pair, 'difference_km']:+.1f} km ({interval_in_words(gaps.loc[pair])})"
        for pair in [(fused, raw), (redrawn, raw), (fused, redrawn)]
    )
    return (
        f"The ConvLSTM paper's step from Model 2 to Model 3 changes the {SIZE_LEAD_H} h error by {whole}. "
        f"Of that, redrawing the marker makes {redrawing}, and fusing the analog {fusing}."
    )


def interval_in_words(gap: Any) -> str:
    return f"95% interval {gap.low_km:.1f} to {gap.high_km:.1f}"


def leads_in_words(leads_h: Iterable[int]) -> str:
    *first, last = map(str, leads_h)
    return f"{', '.join(first)} and {last} h" if first else f"{last} h"
