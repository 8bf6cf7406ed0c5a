"""Tables as readers see them: headings in words, with units, and models by name. The CSV files keep the ids."""

import re
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader

from typhoon_utils.models.registry import title_of

TEMPLATES = Environment(loader=PackageLoader("typhoon_utils.study"), autoescape=True, trim_blocks=True)
UNITS = {"km": "km", "pct": "%", "h": "h"}
WORDS = {
    "adf_p": "ADF p-value",
    "along_bias": "Bias along",
    "along_mae": "Error along",
    "baseline": "Against",
    "clstm": "C-LSTM on steps",
    "cointegration_p": "Cointegration p-value",
    "cross_bias": "Bias across",
    "cross_mae": "Error across",
    "differenced_p": "ADF p-value, differenced",
    "eq10": "Eq. 10",
    "from_lat_p": "From latitude, p",
    "from_lon_p": "From longitude, p",
    "id": "Id in the files",
    "init_time": "Start (UTC)",
    "last_value_rmse": "RMS error, last value",
    "mae": "Mean error",
    "optimizer": "Optimiser",
    "paper_eq10": "Paper's Eq. 10",
    "paper_mae": "Paper's mean error",
    "paper_rmse": "Paper's RMS error",
    "radius_median": "Median radius",
    "radius_p10": "Radius, 10th percentile",
    "radius_p90": "Radius, 90th percentile",
    "rmse": "RMS error",
    "spline_rmse": "RMS error, spline",
    "to_lat_p": "To latitude, p",
    "to_lon_p": "To longitude, p",
    "worst_eq10": "Eq. 10 from the worst 5%",
}
WRAPPED_LETTERS = 22  # a column with longer text may break its lines


def readable(table: pd.DataFrame) -> pd.DataFrame:
    """Text cells. A low and a high end become one interval, and a column `X_sd` joins `X` after a ±."""
    table = table.rename(columns=str)
    cells: dict[str, pd.Series] = {}
    for name, values in table.items():
        form = _form(str(name), values)
        text = pd.Series(["" if pd.isna(value) else form.format(value) for value in values], dtype=str)
        low, mean = re.sub(r"(^|_)high", r"\1low", str(name)), str(name).removesuffix("_sd")
        if low != name and low != "low" and low in cells:
            cells[low] = (cells[low] + " to " + text).where(text != "", "")
        elif mean != name and mean in cells:
            cells[mean] += (" ± " + text).where(text != "", "")
        else:
            cells[str(name)] = text.map(title_of) if name in ("model", "baseline") else text
    if "protocol" in cells:
        cells["protocol"] = cells["protocol"].str.replace("_", " ")
    if cells.keys() >= {"model", "baseline", "note"}:  # three narrow columns of prose would make tall rows
        model, baseline, note = map(cells.pop, ("model", "baseline", "note"))
        pair = model + (" against " + baseline).where(baseline != "", "")
        cells["compared"] = ((pair + ". ").where(pair != "", "") + note).str.strip()
    if "network" in cells:  # it is the readers' name for `model`
        cells.pop("model", None)
    return pd.DataFrame(cells).rename(columns=heading)


def heading(name: str) -> str:
    """Words for a column's name, whose last part may be its unit."""
    if title_of(name) != name:
        return title_of(name)
    stem, _, unit = name.rpartition("_")
    if unit not in UNITS or not stem:
        stem, unit = name, ""
    words = WORDS.get(stem) or stem[:1].upper() + stem[1:].replace("_", " ")
    words = re.sub(r"^Fold(\d+)$", r"Fixes in fold \1", words)
    if name != "low" and "low" in name.split("_"):
        words = "95% interval"
    return f"{words} ({UNITS[unit]})" if unit else words


def table_html(table: pd.DataFrame, caption: str, *, rows: int, links: dict[str, str]) -> str:
    """The first `rows`. Every cell and the caption are escaped, so text from a user's file stays text."""
    shown = readable(table.head(rows))
    if len(table) > rows:
        caption += f" The first {rows} of {len(table):,} rows."
    kinds = [_kind(shown.iloc[:, column]) for column in range(shown.shape[1])]
    return TEMPLATES.get_template("table.html").render(table=shown, kinds=kinds, caption=caption, links=links, zip=zip)


def table_latex(table: pd.DataFrame, caption: str) -> str:
    """It needs the package booktabs."""
    shown = readable(table)
    formats = {"number": "r", "word": "l", "prose": r"p{0.22\linewidth}"}
    columns = "".join(formats[_kind(shown.iloc[:, column])] for column in range(shown.shape[1]))
    escaped = pd.DataFrame([caption]).style.format(escape="latex").hide().hide(axis=1).to_string().strip()
    latex = shown.to_latex(index=False, escape=True, column_format=columns, caption=escaped)
    return latex.replace("\n[", "\n{}[")  # which would be read as an option of the line break before it


def _form(name: str, values: pd.Series) -> str:
    if not pd.api.types.is_float_dtype(values):
        return "{}"
    is_error = title_of(name) != name or re.search(r"(_km|_pct| h|eq10)(_sd)?$", name)  # a model's column is in km
    return "{:.1f}" if is_error else "{:.6g}"


def _kind(cells: Any) -> str:
    if cells.str.fullmatch(r"([-+\d.e ±]|to)*").all():
        return "number"
    return "prose" if cells.str.len().max() > WRAPPED_LETTERS else "word"
