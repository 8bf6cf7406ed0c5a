"""The C-LSTM experiment's errors as tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from typhoon_utils import verify
from typhoon_utils.study.clstm_experiment import NETWORKS, PAIRS, Experiment, Trial
from typhoon_utils.study.papers import CLSTM_EPOCHS, CLSTM_FEATURES
from typhoon_utils.tracks.basins import BASINS

DESIGN = ["protocol", "model", "loss", "optimizer"]
PAPER_S_BEST = "protocol == 'as_published' and loss == 'cross-entropy' and optimizer == 'adam'"
WORST_SHARE = 0.05
LATEST_FIRST_SEASON = 1951  # JMA's record begins then, and the paper's in 1949


def scores(errors: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """Each seed's mean error in km and by Eq. 10, and then the mean and standard deviation of those."""
    seeds = errors.groupby([*by, "seed"], sort=False, dropna=False)
    seeds = seeds.agg(cases=("eq10", "size"), mae_km=("error_km", "mean"), eq10=("eq10", "mean"))
    spreads = {"mae_km": ("mae_km", "mean"), "mae_km_sd": ("mae_km", "std"), "eq10": ("eq10", "mean")}
    return seeds.groupby(list(by), sort=False).agg(cases=("cases", "first"), **spreads).round(2).reset_index()


def named(table: pd.DataFrame) -> pd.DataFrame:
    """With the readers' name of each network in front."""
    networks = table["model"].map(NETWORKS).fillna("Persistence").rename("network")
    return pd.concat([networks, table], axis=1)


def best_designs(trials: Sequence[Trial]) -> pd.DataFrame:
    """Each protocol's best network with convolutions, by its seeds' mean error on the held-out training storms."""
    held_out = pd.DataFrame([trial.design for trial in trials])
    held_out["km"] = [trial.history["validation"].min() for trial in trials]
    held_out = held_out.query("epochs == epochs.max() and not model.str.contains('control')")
    means = held_out.groupby(DESIGN, as_index=False)["km"].mean()
    return means.loc[means.groupby("protocol")["km"].idxmin(), DESIGN]


def by_length(trials: Sequence[Trial]) -> dict[str, Trial]:
    """The first seed's trials of the paper's best design."""
    paper = [trial for trial in trials if trial.design[:4] == ("as_published", "clstm", *PAIRS[1])]
    paper = sorted((trial for trial in paper if trial.seed == trials[0].seed), key=lambda trial: trial.design.epochs)
    return {f"{trial.design.epochs} epochs": trial for trial in paper}


def by_place(tested: pd.DataFrame) -> pd.DataFrame:
    """The paper's two networks, on the windows inside the sea and on those outside it."""
    rows = tested.query(f"{PAPER_S_BEST} and model in ('clstm', 'clstm-control')")
    rows = pd.concat([rows.assign(windows="all"), rows.assign(windows=np.where(rows["in_sea"], "inside", "outside"))])
    eq10 = rows.groupby(["model", "windows"])["eq10"]
    worst_pct = eq10.agg(lambda values: 100 * values[values >= values.quantile(1 - WORST_SHARE)].sum() / values.sum())
    table = scores(rows, ["model", "windows"]).join(worst_pct.rename("worst_eq10_pct"), on=["model", "windows"])
    return named(table.sort_values(["model", "windows"]).round(2))


def score_in_words(experiment: Experiment, places: pd.DataFrame) -> str:
    """Why the paper's network scores as it does on these tracks, from the table `by_place`."""
    rows = places[places["model"] == "clstm"].set_index("windows")
    whole = rows.loc["all"]
    text = (
        f"The paper's C-LSTM misses by {whole['mae_km']:.1f} km, and scores {whole['eq10']:.1f} by Eq. 10. "
        f"The worst {WORST_SHARE:.0%} of windows make {whole['worst_eq10_pct']:.0f}% of that score."
    )
    for place, row in rows.drop("all").iterrows():
        text += f" On the {row['cases']:,} windows {place} the sea it is {row['eq10']:.1f}."
    gaps = differences_from_paper(experiment)
    return text + (f" This run differs from the paper's: {gaps}." if gaps else "")


def ablation_table(errors: pd.DataFrame) -> pd.DataFrame:
    """Mean errors by what was removed, and the cost of removing it."""
    means = errors.groupby("model", sort=False).agg(clstm_km=("error_km", "mean"), persistence_km=("plain_km", "mean"))
    costs = verify.paired_differences(errors, [(removed, means.index[0]) for removed in means.index])
    names = {"model": "removed", "difference_km": "cost_km", "low_km": "cost_low_km", "high_km": "cost_high_km"}
    table = costs.join(means, on="model").rename(columns=names)
    return table[["removed", "cases", *means, "cost_km", "cost_low_km", "cost_high_km"]].round(2)


def differences_from_paper(experiment: Experiment, *, data_only: bool = False) -> str:
    """How this run's storms, and its recipe, fall short of the paper's; empty if they do not."""
    first_season = experiment.parts["as_published"]["train"].ends["season"].min()
    features = experiment.features["as_published"]
    gaps = {
        "another sea": experiment.run.settings.clstm_area != BASINS["WP"].sea,
        f"tracks from {first_season} only": first_season > LATEST_FIRST_SEASON,
    }
    recipe = {
        f"{len(features)} selected variable(s), not its seven": set(features) != set(CLSTM_FEATURES),
        f"{experiment.epochs} epochs, not {CLSTM_EPOCHS}": experiment.epochs < CLSTM_EPOCHS,
    }
    return "; ".join(gap for gap, holds in (gaps if data_only else gaps | recipe).items() if holds)
