"""The C-LSTM experiment's errors as tables, and the verdicts on that paper's claims."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from typhoon_utils import verify
from typhoon_utils.study import claims
from typhoon_utils.study.claims import Claim
from typhoon_utils.study.clstm_experiment import NETWORKS, PAIRS, Design, Experiment, Trial
from typhoon_utils.study.papers import CLSTM_EPOCHS, CLSTM_FEATURES, CLSTM_HEADLINE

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


def differences_from_paper(experiment: Experiment) -> str:
    """How this run's data and recipe fall short of the paper's; empty if they do not."""
    first_season = experiment.parts["as_published"]["train"].ends["season"].min()
    features = experiment.features["as_published"]
    gaps = {
        "another sea": experiment.run.settings.clstm_area != (105, 121, 0, 25),
        f"tracks from {first_season} only": first_season > LATEST_FIRST_SEASON,
        f"{len(features)} selected variables, not its seven": set(features) != set(CLSTM_FEATURES),
        f"{experiment.epochs} epochs, not {CLSTM_EPOCHS}": experiment.epochs < CLSTM_EPOCHS,
    }
    return "; ".join(gap for gap, holds in gaps.items() if holds)


def verdicts(experiment: Experiment, errors: pd.DataFrame) -> pd.DataFrame:
    """The paper's claims, on its own terms: its networks, its look-aheads and its test years."""
    rows = errors.query("protocol == 'as_published' and split == 'test'").assign(sample="test", lead_h=3)
    designs = rows[list(Design._fields)].drop_duplicates()
    designs["name"] = [_name(Design(*row), experiment.epochs) for row in designs.to_numpy()]
    rows = rows.merge(designs).drop(columns="model").rename(columns={"name": "model"})

    def name(model: str, pair: tuple[str, str], epochs: int = experiment.epochs) -> str:
        return _name(Design("", model, *pair, epochs), experiment.epochs)

    best, shortest = name("clstm", PAIRS[1]), name("clstm", PAIRS[1], min(experiment.run.settings.clstm_epochs))
    asked = [Claim("The C-LSTM beats the LSTM", name("clstm", pair), name("clstm-control", pair)) for pair in PAIRS]
    asked[0] = asked[0]._replace(note="The paper gives no kernel, width or dropout rate, so those are ours.")
    asked += [
        Claim("Cross-entropy beats MSE", best, name("clstm", PAIRS[0])),
        Claim("Adam beats SGD", best, name("clstm", PAIRS[2])),
        *([Claim("Longer training helps", best, shortest)] if shortest != best else []),
        Claim("Our check: it beats persistence", best, "persistence"),
    ]
    testable = not differences_from_paper(experiment)
    compared = claims.judged([claim._replace(testable=testable) for claim in asked], rows)
    others = [_selection(experiment.run.read("tables/clstm_table4_granger")), _headline(rows[rows["model"] == best])]
    table = pd.DataFrame(others).reindex(columns=claims.COLUMNS)
    table["verdict"] = [claims.marked(row["verdict"], seeds=row.get("seeds"), testable=testable) for row in others]
    return pd.concat([table, compared]).astype({"seeds": "Int64"})


def _name(design: Design, longest: int) -> str:
    if design.model not in NETWORKS:
        return design.model
    loss = {"mse": "MSE"}.get(design.loss, design.loss)
    length = "" if design.epochs == longest else f", {design.epochs} epochs"
    return f"{NETWORKS[design.model]}, {loss}, {'SGD' if design.optimizer == 'sgd' else 'Adam'}{length}"


def _selection(table4: pd.DataFrame) -> dict:
    seven = table4[(table4["protocol"] == "as_published") & table4["variable"].isin(CLSTM_FEATURES)]
    forward, one_way = seven["outcome"].isin(["selected", "both ways"]).sum(), (seven["outcome"] == "selected").sum()
    verdict = "Holds" if one_way == len(seven) else "Holds in part" if forward else "Does not hold"
    note = (
        f"{forward} of the 7 pass the test that its Table 4 shows, and {one_way} also the reverse test that it states."
    )
    return {"claim": "Granger tests select seven variables", "verdict": verdict, "note": note}


def _headline(rows: pd.DataFrame) -> dict:
    km, eq10 = (verify.error_table(rows.assign(error_km=rows[name])).iloc[0] for name in ("error_km", "eq10"))
    in_km, by_formula = (row["mae_low_km"] <= CLSTM_HEADLINE for row in (km, eq10))
    verdict = "Holds" if in_km else "Holds by its Eq. 10, but not in km" if by_formula else "Does not hold"
    sizes = {"size_km": km["mae_km"], "size_low_km": km["mae_low_km"], "size_high_km": km["mae_high_km"]}
    note = (
        f"The size is the error itself. By Eq. 10, which is not a distance, it is {eq10['mae_km']:.1f} "
        f"({eq10['mae_low_km']:.1f} to {eq10['mae_high_km']:.1f})."
    )
    claim = f"The error is as low as {CLSTM_HEADLINE} km"
    return {"claim": claim, "verdict": verdict, **sizes, "model": km["model"], "seeds": km["seeds"], "note": note}
