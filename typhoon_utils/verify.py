"""The one scorer: forecast tables to errors, and errors to tables with intervals."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from typhoon_utils import geo
from typhoon_utils.resampling import interval, resampled_means

CASE = ["storm_id", "init_time"]


def position_errors(forecasts: pd.DataFrame, truth: pd.DataFrame, cases: pd.DataFrame | None = None) -> pd.DataFrame:
    """Great-circle `error_km` per sample, model, case and lead at which the track has a fix.

    A model that has any case of a sample at some lead is asked for all of them: those that it lacks are NaN.
    Without `cases`, every start in the forecasts makes one sample, "all". A column `seed` gives each seed its rows.
    """
    if cases is None:
        cases = forecasts[CASE].drop_duplicates().assign(sample="all")
    cases = cases[["sample", *CASE]]
    model = ["model", "seed"] if "seed" in forecasts else ["model"]
    asked = cases.merge(cases.merge(forecasts)[["sample", *model, "lead_h"]].drop_duplicates())
    asked["time"] = asked["init_time"] + pd.to_timedelta(asked["lead_h"], unit="h")
    asked = asked.merge(
        truth[["storm_id", "time", "lat", "lon"]].rename(columns={"lat": "true_lat", "lon": "true_lon"})
    )
    answers = forecasts.reindex(columns=[*model, *CASE, "lead_h", "lat", "lon", "radius70_km"])
    scored = asked.merge(answers, how="left", validate="many_to_one")
    return scored.assign(error_km=geo.distance_km(scored["lat"], scored["lon"], scored["true_lat"], scored["true_lon"]))


def equation_10(lat1: np.ndarray, lon1: np.ndarray, lat2: np.ndarray, lon2: np.ndarray) -> np.ndarray:
    """The C-LSTM paper's score: the distance in km times the error in degrees, which is not a distance."""
    return np.hypot(lat2 - lat1, geo.signed_deg(lon2 - lon1)) * geo.distance_km(lat1, lon1, lat2, lon2)


def shared_cases(errors: pd.DataFrame, *, keep_all: bool = False, first: Collection[str] = ()) -> pd.DataFrame:
    """At each lead, the cases that every model has.

    Models join in order of their number of cases, those in `first` before the rest. Unless `keep_all`, one that would
    leave under half of the first one's cases is dropped at that lead: no case is shared by all the aids of an a-deck.
    """
    kept = []
    for _, rows in errors.dropna(subset="error_km").groupby("lead_h"):
        has = rows.pivot(index=CASE, columns="model", values="error_km").notna()
        if keep_all and has.shape[1] < errors["model"].nunique():
            continue
        counts = has.sum().sort_values(ascending=False, kind="stable")
        counts = counts.sort_index(key=lambda names: ~names.isin(first), kind="stable")
        shared, models = pd.Series(True, has.index), []
        for model in counts.index:
            if keep_all or 2 * (shared & has[model]).sum() >= counts.iloc[0]:
                shared &= has[model]
                models.append(model)
        kept.append(rows[rows["model"].isin(models)].merge(has.index[shared].to_frame(index=False)))
    return pd.concat(kept) if kept else errors[:0]


def first_seed(table: pd.DataFrame) -> pd.DataFrame:
    """Each model's forecasts or errors from one training."""
    if "seed" not in table:
        return table
    first = table.groupby("model")["seed"].transform("first")
    return table[table["seed"].isna() | (table["seed"] == first)].drop(columns="seed")


def seed_counts(table: pd.DataFrame) -> pd.Series:
    return table.reindex(columns=["model", "seed"]).groupby("model")["seed"].nunique().clip(lower=1)


def by_seed(errors: pd.DataFrame, value: str = "error_km") -> Iterator[tuple[tuple, pd.DataFrame]]:
    """For each sample, model and lead, a table [case, seed] of the cases that every seed has."""
    seeds = errors["seed"].fillna(0) if "seed" in errors else 0
    for (sample, model), rows in errors.assign(seed=seeds).groupby(["sample", "model"]):
        values = rows.pivot(index=["lead_h", *CASE], columns="seed", values=value).dropna()
        for lead_h, at_lead in values.groupby("lead_h"):
            yield (sample, model, lead_h), at_lead.droplevel("lead_h")


def storms_of(values: pd.DataFrame) -> pd.Index:
    return values.index.get_level_values("storm_id")


def storm_interval(values: pd.Series, storms: pd.Series) -> tuple[float, float]:
    """The 95% interval of a mean, from resampling whole storms."""
    known = values.notna()
    return interval(resampled_means(values[known].to_frame(0), storms[known]))


def error_table(errors: pd.DataFrame) -> pd.DataFrame:
    """Mean and root mean square error (Eq. 32-33) per sample, model and lead: each seed's own, then their mean."""
    rows = []
    for key, error_km in by_seed(errors):
        storms = storms_of(error_km)
        scores = error_km.mean().mean(), np.sqrt((error_km**2).mean()).mean()
        sizes = len(error_km), storms.nunique(), error_km.shape[1]
        rows.append([*key, *sizes, *scores, *interval(resampled_means(error_km, storms))])
    columns = ["cases", "storms", "seeds", "mae_km", "rmse_km", "mae_low_km", "mae_high_km"]
    return pd.DataFrame(rows, columns=["sample", "model", "lead_h", *columns]).round(2)


def seed_spread(errors: pd.DataFrame) -> pd.DataFrame:
    """The mean, standard deviation and range of the seeds' mean errors, for the models that have several."""
    rows = [
        [*key, *error_km.mean().agg(["size", "mean", "std", "min", "max"])]
        for key, error_km in by_seed(errors)
        if error_km.shape[1] > 1
    ]
    columns = ["sample", "model", "lead_h", "seeds", "mae_km", "mae_km_sd", "best_km", "worst_km"]
    return pd.DataFrame(rows, columns=columns).astype({"seeds": int}).round(2)


def missing_cases(errors: pd.DataFrame) -> pd.DataFrame:
    """How many of a sample's cases each model lacks, wherever it lacks any."""
    errors = first_seed(errors)
    counts = errors["error_km"].isna().groupby([errors["sample"], errors["model"], errors["lead_h"]])
    return counts.agg(cases="size", missing="sum").query("missing > 0").reset_index()


def paired_differences(errors: pd.DataFrame, pairs: list[tuple[str, str]]) -> pd.DataFrame:
    """Mean error of a model less its baseline's, on the cases that both have. Negative favours the model."""
    tables = dict(by_seed(errors[errors["model"].isin({name for pair in pairs for name in pair})]))
    rows = []
    for model, baseline in pairs:
        for sample, lead_h in [(sample, lead_h) for sample, name, lead_h in tables if name == model]:
            if (sample, baseline, lead_h) not in tables:
                continue
            ours, theirs = tables[sample, model, lead_h].align(tables[sample, baseline, lead_h], "inner", axis=0)
            if len(ours):
                low, high = interval(resampled_means(ours, storms_of(ours)) - resampled_means(theirs, storms_of(ours)))
                verdict = "better" if high < 0 else "worse" if low > 0 else "no clear difference"
                gap_km = ours.mean().mean() - theirs.mean().mean()
                rows.append([sample, model, baseline, lead_h, len(ours), gap_km, low, high, verdict])
    columns = ["sample", "model", "baseline", "lead_h", "cases", "difference_km", "low_km", "high_km", "verdict"]
    return pd.DataFrame(rows, columns=columns).round(2)


def leaderboard(
    table: pd.DataFrame, sample: str, leads_h: list[int], spread: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Mean error in km by model and lead, best first. A model that lacks cases is marked and goes last.

    With the `seed_spread`, a column such as "24 h_sd" follows for each lead.
    """
    rows = table[(table["sample"] == sample) & table["lead_h"].isin(leads_h)]
    board = rows.pivot(index="model", columns="lead_h", values="mae_km")
    partial = (rows["cases"] < rows.groupby("lead_h")["cases"].transform("max")).groupby(rows["model"]).any()
    # Each model is ranked against the best at the leads that all of them have.
    score = (board / board.min()).dropna(axis=1).mean(axis=1)
    board = board.loc[pd.DataFrame({"partial": partial, "score": score}).sort_values(["partial", "score"]).index]
    board = board.add_suffix(" h")
    if spread is not None:
        deviations = rows[["sample", "model", "lead_h"]].merge(spread)
        board = board.join(deviations.pivot(index="model", columns="lead_h", values="mae_km_sd").add_suffix(" h_sd"))
    board.index = [f"{model} (lacks cases; not comparable)" if partial[model] else model for model in board.index]
    return board.rename_axis(index="model", columns=None).round(1).reset_index()


def marker_report(forecasts: pd.DataFrame) -> pd.DataFrame:
    """For the image models: the percentage of steps by how the marker was found, and with an analog fused in."""
    shares = forecasts.groupby("model")["marker"].value_counts(normalize=True).unstack(fill_value=0)
    shares = shares.reindex(columns=["direct", "enhanced", "lost"], fill_value=0.0)
    shares["fused"] = forecasts["fused"].astype(float).groupby(forecasts["model"]).mean()
    return (100 * shares).round(2).add_suffix("_pct").rename_axis(columns=None).dropna().reset_index()
