"""The C-LSTM paper's claims, judged on its own terms: its networks, its look-aheads and its test years."""

from typing import Any

import pandas as pd

from typhoon_utils import verify
from typhoon_utils.study import claims, papers
from typhoon_utils.study.claims import Claim
from typhoon_utils.study.clstm_experiment import NETWORKS, PAIRS, Design, Experiment
from typhoon_utils.study.clstm_tables import differences_from_paper

WORDS = {"mse": "MSE", "cross-entropy": "cross-entropy", "adam": "Adam", "sgd": "SGD"}
OUR_SIZES = "The paper gives no kernel, width or dropout rate, so they are ours. As there, only the C-LSTM has dropout."

Row = dict[str, Any]


def verdicts(experiment: Experiment, errors: pd.DataFrame) -> pd.DataFrame:
    def name(model: str, loss: str, optimizer: str, epochs: int = experiment.epochs) -> str:
        length = "" if epochs == experiment.epochs else f", {epochs} epochs"
        return f"{NETWORKS[model]}, {WORDS[loss]}, {WORDS[optimizer]}{length}" if model in NETWORKS else model

    rows = errors[errors["protocol"] == "as_published"].assign(sample="test", lead_h=3)
    rows["model"] = [name(*design) for design in rows[list(Design._fields[1:])].to_numpy()]
    best, shortest = name("clstm", *PAIRS[1]), name("clstm", *PAIRS[1], min(experiment.run.settings.clstm_epochs))
    asked = [
        Claim("The C-LSTM beats the LSTM", best, name("clstm-control", *PAIRS[1]), OUR_SIZES),
        Claim("The C-LSTM beats the LSTM under MSE", name("clstm", *PAIRS[0]), name("clstm-control", *PAIRS[0])),
        Claim("The C-LSTM beats the LSTM under SGD", name("clstm", *PAIRS[2]), name("clstm-control", *PAIRS[2])),
        Claim("Cross-entropy beats MSE", best, name("clstm", *PAIRS[0])),
        Claim("Adam beats SGD", best, name("clstm", *PAIRS[2])),
        *([Claim("Longer training helps", best, shortest)] if shortest != best else []),
        Claim("The C-LSTM beats persistence (our check)", best, "persistence"),
    ]
    same_data, same_recipe = (not differences_from_paper(experiment, data_only=only) for only in (True, False))
    own, tested = rows[rows["model"] == best], rows[rows["split"] == "test"]
    of_network = [_headline(own[own["split"] == "test"]), *_lionrock(own, experiment.sea)]
    read = experiment.run.read
    of_data = [_selection(read("tables/clstm_table4_granger")), *_filling(read("tables/clstm_table2_filling"))]
    compared = claims.judged([claim._replace(testable=same_recipe) for claim in asked], tested)
    table = pd.concat([compared, _marked(of_network, same_recipe), _marked(of_data, same_data)])
    return table.astype({"seeds": "Int64"})


def _marked(rows: list[Row], testable: bool) -> pd.DataFrame:
    marked = [claims.marked(row["verdict"], seeds=row.get("seeds"), testable=testable) for row in rows]
    return pd.DataFrame(rows).assign(verdict=marked)


def _headline(rows: pd.DataFrame) -> Row:
    km, eq10 = (verify.error_table(rows.assign(error_km=rows[name])).iloc[0] for name in ("error_km", "eq10"))
    if km["mae_high_km"] <= papers.CLSTM_HEADLINE:
        verdict = "Holds"
    elif eq10["mae_low_km"] <= papers.CLSTM_HEADLINE:
        verdict = "Not shown in km, but consistent with its Eq. 10"
    else:
        verdict = "Does not hold"
    sizes = {"size_km": km["mae_km"], "size_low_km": km["mae_low_km"], "size_high_km": km["mae_high_km"]}
    note = (
        f"The size is the error itself. By Eq. 10, which is not a distance, it is {eq10['mae_km']:.1f} "
        f"({eq10['mae_low_km']:.1f} to {eq10['mae_high_km']:.1f})."
    )
    claim = f"The C-LSTM's error is {papers.CLSTM_HEADLINE} km"
    return {"claim": claim, "verdict": verdict, **sizes, "model": km["model"], "seeds": km["seeds"], "note": note}


def _lionrock(rows: pd.DataFrame, sea: pd.DataFrame) -> list[Row]:
    named = sea.loc[(sea["name"].str.title() == "Lionrock") & (sea["season"] == 2021), "storm_id"]
    rows = rows[rows["storm_id"].isin([*named, papers.CASE_STORMS["Lionrock"]])]
    if rows.empty:
        return []
    eq10 = rows.groupby("seed")["eq10"].mean()
    verdict = "Holds" if eq10.max() <= papers.LIONROCK_EQ10 else "Not reproduced"
    note = f"The size is the error itself, for one storm. By Eq. 10 the best seed has {eq10.min():.1f}."
    row = {"size_km": round(rows["error_km"].mean(), 2), "model": rows["model"].iloc[0], "seeds": len(eq10)}
    return [
        {"claim": f"The C-LSTM misses Lionrock by {papers.LIONROCK_EQ10} km", "verdict": verdict, **row, "note": note}
    ]


def _selection(table4: pd.DataFrame) -> Row:
    seven = table4[(table4["protocol"] == "as_published") & table4["variable"].isin(papers.CLSTM_FEATURES)]
    forward, one_way = seven["outcome"].isin(["selected", "both ways"]).sum(), (seven["outcome"] == "selected").sum()
    verdict = "Holds" if one_way == 7 else "Holds without its reverse test" if forward == 7 else "Does not hold"
    note = (
        f"{forward} of the 7 help to predict the position, which is the test that its Table 4 shows. Its text also "
        f"requires that the position not predict them, and {one_way} meet that."
    )
    return {"claim": "The seven variables pass the Granger test", "verdict": verdict, "note": note}


def _filling(table2: pd.DataFrame) -> list[Row]:
    if (table2 := table2.dropna(subset="spline_rmse")).empty:
        return []
    on_rows, on_fixes = (table2.loc[table2["step_h"] == hours, "spline_rmse"] for hours in (3, 6))
    verdict = "Holds" if on_rows.max() <= max(papers.FILLING_RMSE.values()) else "Not reproduced"
    note = (
        f"We find {on_rows.min():.3f} to {on_rows.max():.3f} on its three-hourly rows, and {on_fixes.min():.3f} to "
        f"{on_fixes.max():.3f} on real fixes. It does not say how many values it hid; we hide a tenth."
    )
    return [{"claim": "A spline fills gaps to 0.04 standard deviations", "verdict": verdict, "note": note}]
