"""Stationarity, cointegration and Granger tests on many short storms (C-LSTM paper, 2.2.1).

statsmodels' own tests take one unbroken series. These fit the same regressions on rows pooled over storms, where
`history` counts each row's unbroken predecessors, so that no lag or difference reaches into another storm.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from statsmodels.regression.linear_model import OLS, RegressionResults
from statsmodels.tsa.adfvalues import mackinnonp
from statsmodels.tsa.stattools import levinson_durbin

from typhoon_utils import StudyError

ALPHA = 0.01
MAX_ORDER = 4
MIN_ROWS = 30
TARGETS = ("LON", "LAT")


def lagged(series: pd.Series, history: pd.Series, lag: int) -> pd.Series:
    return series.shift(lag).where(history > lag)


def differenced(series: pd.Series, history: pd.Series) -> pd.Series:
    return series - lagged(series, history, 1)


def adf(series: pd.Series, history: pd.Series, *, cointegrated_series: int = 1) -> tuple[float, float]:
    """The augmented Dickey-Fuller p-value, and its order as chosen by AIC (Eq. 5); NaN if untestable."""
    change = differenced(series, history)
    terms = [lagged(series, history, 1), *(lagged(change, history, lag) for lag in range(1, MAX_ORDER + 1))]
    constant = cointegrated_series == 1  # residuals already have a mean of zero
    same_rows = change.where(pd.concat(terms, axis=1).notna().all(axis=1))
    trials = {order: _fit(same_rows, terms[: order + 1], constant=constant) for order in range(MAX_ORDER + 1)}
    aic = {order: fit.aic for order, fit in trials.items() if fit}
    if not aic:
        return np.nan, np.nan
    order = min(aic, key=aic.__getitem__)
    fit = _fit(change, terms[: order + 1], constant=constant)
    return mackinnonp(fit.tvalues[0], "c", N=cointegrated_series) if fit else np.nan, order


def cointegration(series: pd.Series, others: Sequence[pd.Series], history: pd.Series) -> tuple[float, float]:
    """Engle and Granger's test: `adf` on what is left of the series after regressing it on the others."""
    fit = _fit(series, others)
    if not fit:
        return np.nan, np.nan
    residuals = series - pd.concat(others, axis=1).to_numpy() @ fit.params[:-1] - fit.params[-1]
    return adf(residuals, history, cointegrated_series=1 + len(others))


def granger(cause: pd.Series, effect: pd.Series, history: pd.Series, *, lag: int) -> float:
    """The p-value of the F test (Eq. 6-8) that lags of `cause` add nothing to the effect's own; NaN if untestable."""
    terms = [lagged(series, history, back) for series in (cause, effect) for back in range(1, lag + 1)]
    fit = _fit(effect, terms)
    return float(fit.f_test(np.eye(lag, 2 * lag + 1)).pvalue) if fit else np.nan


def autocorrelations(series: pd.Series, history: pd.Series, *, lags: int) -> pd.DataFrame:
    """ACF and PACF from the pairs of rows that lie within one storm."""
    centred = series - series.mean()
    covariance = np.array([(centred * lagged(centred, history, lag)).sum() for lag in range(lags + 1)])
    partial = levinson_durbin(covariance, nlags=lags, isacov=True)[2]
    return pd.DataFrame({"lag": range(lags + 1), "ACF": covariance / covariance[0], "PACF": partial})


def stationarity_table(rows: pd.DataFrame, variables: Sequence[str]) -> pd.DataFrame:
    """Table 3. A series that fails the ADF test is differenced, and tested for cointegration with the position."""
    history, found = rows["history"], []
    for name in variables:
        p_value, order = adf(rows[name], history)
        row = {"variable": name, "adf_p": p_value, "order": order, "status": "stationary"}
        if np.isnan(p_value):
            row["status"] = "untestable"
        elif p_value >= ALPHA:
            others = [rows[target] for target in TARGETS if target != name]
            row["status"], row["differenced_p"] = "differenced", adf(differenced(rows[name], history), history)[0]
            row["cointegration_p"], row["cointegration_order"] = cointegration(rows[name], others, history)
        found.append(row)
    columns = ["variable", "status", "adf_p", "order", "differenced_p", "cointegration_p", "cointegration_order"]
    return pd.DataFrame(found, columns=columns)


def causality_table(rows: pd.DataFrame, stationarity: pd.DataFrame, *, lag: int) -> pd.DataFrame:
    """Table 4. A variable is selected if it causes longitude or latitude and that coordinate does not cause it."""
    history, status = rows["history"], stationarity.set_index("variable")["status"]
    series = {
        name: differenced(rows[name], history) if status[name] == "differenced" else rows[name] for name in status.index
    }
    found = []
    for name in status.index.drop(list(TARGETS)):
        row = {"variable": name}
        for target in TARGETS:
            row[f"to_{target.lower()}_p"] = granger(series[name], series[target], history, lag=lag)
            row[f"from_{target.lower()}_p"] = granger(series[target], series[name], history, lag=lag)
        found.append(row)
    table = pd.DataFrame(found)
    causes, caused = (table[[f"{way}_lon_p", f"{way}_lat_p"]].to_numpy() for way in ("to", "from"))
    outcomes = {
        "selected": ((causes < ALPHA) & (caused >= ALPHA)).any(axis=1),
        "both ways": (causes < ALPHA).any(axis=1),
        "untestable": np.isnan(causes).all(axis=1),
    }
    return table.assign(outcome=np.select(list(outcomes.values()), list(outcomes), "no cause"))


def selected(causality: pd.DataFrame, *, pinned: Sequence[str] = ()) -> list[str]:
    """The variables that the tests select, unless others are `pinned`."""
    if unknown := set(pinned) - set(causality["variable"]):
        known = ", ".join(causality["variable"])
        raise StudyError(f"`pinned_features` holds {min(unknown)}, which is none of {known}.")
    return list(pinned or causality.loc[causality["outcome"] == "selected", "variable"])


def _fit(target: pd.Series, terms: Sequence[pd.Series], *, constant: bool = True) -> RegressionResults | None:
    """Least squares on the complete rows, constant last; None for too few rows or a series that never varies."""
    table = np.column_stack([target, *terms, np.ones(len(target))] if constant else [target, *terms]).astype(float)
    table = table[np.isfinite(table).all(axis=1)]
    if len(table) < MIN_ROWS or np.linalg.matrix_rank(table) < table.shape[1]:
        return None
    return OLS(table[:, 0], table[:, 1:]).fit()
