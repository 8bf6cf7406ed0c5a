"""Our results set against the papers', in tables and in sentences."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from typhoon_utils import verify
from typhoon_utils.models.forecaster import Forecaster
from typhoon_utils.models.registry import ABOUT, MODELS, title_of
from typhoon_utils.storms import CASE, Storms
from typhoon_utils.study.claims import SIZE_LEAD_H, interval_in_words, leads_in_words
from typhoon_utils.study.papers import CASE_STORMS, IMAGE_STARTS, LEADS_H, TRACK_ERRORS
from typhoon_utils.study.results import Results
from typhoon_utils.tracks.basins import BASINS


def beside_paper(table: pd.DataFrame, sample: str, models: list[str], leads_h: list[int]) -> pd.DataFrame:
    wanted = pd.DataFrame([(model, lead) for lead in leads_h for model in models], columns=["model", "lead_h"])
    ours = wanted.merge(table[table["sample"] == sample]).merge(TRACK_ERRORS, how="left")
    errors = ["mae_km", "mae_low_km", "mae_high_km", "paper_mae_km", "rmse_km", "paper_rmse_km"]
    columns = ["model", "lead_h", "cases", *errors]
    return ours[columns].round(1)


def scored_in_words(run: Results, errors: pd.DataFrame) -> str:
    """Which storms one sample's `errors` are for."""
    cases, settings = errors[CASE].drop_duplicates(), run.settings
    folds = f" Models that read fields are cross-validated in {settings.folds} folds." if settings.folds > 1 else ""
    seeds = len(settings.seed_values)
    starts = (
        "each start that has fields" if settings.folds > 1 else "each after ten fixes of a storm that reached 34 kt"
    )
    trained = f"{seeds} times, and its error is the mean of those seeds' errors" if seeds > 1 else "once"
    return (
        f"The leaderboard scores {_cases_in_words(run, cases)}, over the whole {BASINS[settings.basin].title}: "
        f"{starts}. The tables call these the {settings.main_sample} sample. "
        f"An error is the distance from the best track, and no model learnt from a storm that it is scored on.{folds} "
        f"Each network was trained {trained}."
    )


def operational_in_words(run: Results) -> str:
    return f"the operational sample: {_cases_in_words(run, run.cases[run.cases['sample'] == 'operational'])}"


def _cases_in_words(run: Results, cases: pd.DataFrame) -> str:
    """The tracks may end before the seasons that the settings ask for."""
    seasons = run.storms.at(cases)["season"]
    span = " to ".join(map(str, sorted({seasons.min(), seasons.max()})))
    return f"{len(cases):,} forecasts of {cases['storm_id'].nunique()} storms of {span}"


def winner_in_words(errors: pd.DataFrame) -> str:
    """The best of the models that have every case of one sample, at 24 h, and its margins."""
    table = verify.error_table(errors[errors["lead_h"].isin(LEADS_H)])
    lead_h = table.loc[table["lead_h"] <= SIZE_LEAD_H, "lead_h"].max()
    at_lead = table[table["lead_h"] == lead_h].query("cases == cases.max()").set_index("model")["mae_km"]
    winner, *others = at_lead.sort_values(kind="stable").index
    text = f"{title_of(winner)} is best at {lead_h} h, with a mean error of {at_lead[winner]:.1f} km."
    outsiders = [name for name in others if name not in MODELS or not MODELS[name].is_our_design]
    rivals = list(dict.fromkeys([*others[:1], *outsiders[:1], *set(others) & {"persistence"}]))
    gaps = verify.paired_differences(errors[errors["lead_h"] == lead_h], [(name, winner) for name in rivals])
    for place, gap in enumerate(gaps.itertuples()):
        name = title_of(gap.model) if place else f"The runner-up, {title_of(gap.model)},"
        unclear = "" if gap.verdict == "worse" else ", which is no clear difference"
        text += f" {name} is {gap.difference_km:.1f} km behind ({interval_in_words(gap)}){unclear}."
    lowest = table[table["model"].isin(at_lead.index)].sort_values("mae_km").drop_duplicates("lead_h")
    for model, leads_h in (
        lowest[lowest["model"] != winner].sort_values("lead_h").groupby("model", sort=False)["lead_h"]
    ):
        text += f" The lowest error at {leads_in_words(leads_h)} is that of {title_of(str(model))}."
    return text


def model_table(names: Collection[str]) -> pd.DataFrame:
    """What the study's models among these are."""
    rows = [(title_of(name), name, about) for name, about in ABOUT.items() if name in names]
    return pd.DataFrame(rows, columns=["name", "id", "what_it_is"])


def case_storms(cases: pd.DataFrame, names: list[str]) -> dict[str, str]:
    """Storm ids by name. For one that the cases lack, their basin's stands in, or the storm with most cases."""
    counts = cases["storm_id"].value_counts().sort_index().sort_values(ascending=False, kind="stable")
    # Agencies' own files have other ids, but they have names.
    ids = cases["storm_id"].groupby(cases.reindex(columns=["name"])["name"].astype(str).str.title()).last().to_dict()
    ids |= {name: storm for name, storm in CASE_STORMS.items() if storm in counts}
    present = {name: ids[name] for name in names if name in ids}
    known = {storm: name for basin in BASINS.values() for name, storm in basin.case_storms.items() if storm in counts}
    others = [storm for storm in dict.fromkeys([*known, *counts.index]) if storm not in present.values()]
    return present | {known.get(storm, f"Storm {storm}"): storm for storm in others[: len(names) - len(present)]}


def image_examples(storms: Storms, cases: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Titles and cases for the paper's Figure 9, or else from the middle of other storms. Two fixes follow each."""
    starts = storms.at(cases.drop_duplicates(CASE).sort_values(CASE))
    starts = starts[storms.fixes["history"].shift(-2)[starts.index] > 2].rename(columns={"time": "init_time"})
    examples = {}
    for name, storm in case_storms(starts, list(IMAGE_STARTS)).items():
        times = starts.loc[starts["storm_id"] == storm, "init_time"]
        row = (times - IMAGE_STARTS.get(name, times.median())).abs().idxmin()
        examples[f"{name} from {times[row]:%Y-%m-%d %H} UTC"] = starts.loc[[row], CASE]
    return examples


def predicted_and_true(predicted: np.ndarray, true: np.ndarray) -> dict[str, np.ndarray]:
    steps = {"predicted": predicted, "true": true}
    return {f"{kind} +{6 * (step + 1)} h": images[step] for step in range(2) for kind, images in steps.items()}


def typical_start(storms: Storms) -> pd.DataFrame:
    """A case to draw, chosen without looking at any forecast: the middle of the longest storm."""
    cases = storms.cases()
    longest = cases[cases["storm_id"] == cases["storm_id"].mode()[0]]
    return longest.iloc[[len(longest) // 2]]


def example_lines(models: Sequence[Forecaster], storms: Storms) -> dict[str, pd.DataFrame]:
    """Each model's forecast to 72 h from the `typical_start`, beside what happened."""
    case = typical_start(storms)
    ahead = {title_of(model.name): model.forecast(storms, case).query("lead_h <= 72") for model in models}
    return beside_best_track(ahead, storms, case, steps=12)


def beside_best_track(
    forecasts: dict[str, pd.DataFrame], storms: Storms, case: pd.DataFrame, *, steps: int
) -> dict[str, pd.DataFrame]:
    """Lines to draw: the track from a day before the case to so many steps after, and each forecast from its start."""
    start = storms.at(case)
    track = storms.fixes[storms.fixes["storm_id"] == start["storm_id"].item()]
    lines = {name: pd.concat([start, table]) for name, table in forecasts.items()}
    return {"best track": track.loc[start.index[0] - 4 : start.index[0] + steps]} | lines
