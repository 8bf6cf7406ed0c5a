"""Errors, losses and rankings."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, MultipleLocator
from sklearn.cross_decomposition import CCA
from sklearn.preprocessing import scale

from typhoon_utils.models.registry import title_of
from typhoon_utils.plots.style import colours


def error_by_lead(table: pd.DataFrame, sample: str, *, max_lead_h: int, published: pd.Series | None = None) -> Figure:
    """Mean error, and the same as a share of persistence's, where close models can be told apart."""
    rows = table[(table["sample"] == sample) & (table["lead_h"] <= max_lead_h)]
    errors = rows.pivot(index="lead_h", columns="model", values="mae_km")
    figure, (absolute, relative) = plt.subplots(1, 2, figsize=(11, 4.8), width_ratios=(2, 3))
    for model, colour in colours(errors.ffill().iloc[-1].sort_values(ascending=False).index).items():
        absolute.plot(errors[model], ".-", color=colour, label=title_of(model))
        relative.plot(100 * (errors[model] / errors["persistence"] - 1), ".-", color=colour)
    if published is not None:
        absolute.plot(published, "kx", label="the paper's figures for Model 3,\non its own storms")
    absolute.set(ylabel="mean error (km)", ylim=(0, None))
    relative.set(ylabel="error relative to persistence (%)")
    for axes in (absolute, relative):
        axes.set_xlabel("lead (h)")
        axes.xaxis.set_major_locator(MultipleLocator(12 if max_lead_h <= 48 else 24))
    figure.legend(loc="outside right center")
    return figure


def learning_curves(
    *models: Any, loss_label: str = "loss", seasons: Sequence[str] = ("training", "validation")
) -> Figure:
    """Each fitted model's losses by epoch."""
    history = pd.concat(model.history for model in models)
    rows = history.melt(["model", "epoch"], list(seasons), var_name="seasons", value_name="loss")
    axes = _lines_by_model(rows, x="epoch", y="loss", style="seasons")
    axes.set_ylabel(loss_label)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return axes.figure


def canonical_pair(values: pd.DataFrame, motion: pd.DataFrame) -> Figure:
    """What CCA makes of a group and of the motion, and the gaps between the two that the grey grade measures."""
    fields, moves = (scale(part).ravel() for part in CCA(1).fit_transform(values, motion))
    figure, (scatter, series) = plt.subplots(1, 2, figsize=(10, 3.5), width_ratios=(1, 2))
    scatter.plot(fields, moves, ".", ms=2, alpha=0.4, rasterized=True)
    scatter.set(xlabel="u, from the fields", ylabel="v, from the motion", title="every training step")
    steps = np.arange(min(len(fields), 80))
    series.plot(fields[steps], label="u")
    series.plot(moves[steps], label="v")
    series.fill_between(steps, fields[steps], moves[steps], color="grey", alpha=0.25, label="gap")
    series.set(xlabel="step", ylabel="standard deviations", title=f"the first {len(steps)}")
    series.legend(ncols=3)
    return figure


def granger_tests(table: pd.DataFrame, alpha: float) -> Figure:
    """Each variable's p-values, as a cause of each coordinate and as its effect."""
    table = table.dropna(subset="to_lon_p")
    figure, grid = plt.subplots(1, 2, figsize=(9, 1.6 + 0.28 * len(table)), sharex=True, sharey=True)
    for axes, (short, name) in zip(grid, {"lon": "longitude", "lat": "latitude"}.items(), strict=True):
        for way, mark, label in (("to", "o", "the variable as cause"), ("from", "x", "the reverse test")):
            axes.semilogx(table[f"{way}_{short}_p"].clip(lower=1e-6), table["variable"], mark, label=label)
        axes.axvline(alpha, color="black", lw=1, label=f"p = {alpha}")
        axes.set(title=name, xlabel="p-value; smaller ones are drawn at 0.000001")
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


def score_against_distance(distance_km: pd.Series, score: pd.Series) -> Figure:
    figure, axes = plt.subplots(figsize=(7, 4))
    axes.loglog(distance_km, score, ".", ms=3, alpha=0.5, rasterized=True, label="one test window")
    axes.loglog(*[distance_km.quantile([0, 1])] * 2, color="black", lw=1, label="if it were a distance")
    axes.set(xlabel="great-circle error (km)", ylabel="the paper's Eq. 10")
    axes.legend()
    return figure


def grades_by_size(rankings: pd.DataFrame) -> Figure:
    """The grey grade of every group of variables, by its size and by where the fields were sampled."""
    figure, axes = plt.subplots(figsize=(9, 3.8))
    sns.stripplot(
        rankings,
        x="size",
        y="grade",
        hue="sampled",
        dodge=True,
        jitter=False,
        size=4,
        alpha=0.4,
        ax=axes,
        rasterized=True,
    )
    axes.set(xlabel="variables in the group", ylabel="grey relational grade (0 to 1)")
    sns.move_legend(axes, "center left", bbox_to_anchor=(1, 0.5))
    return figure


def memory_sweep(sweep: pd.DataFrame) -> Figure:
    figure, axes = plt.subplots(figsize=(7.5, 3.6))
    below, above = sweep["mae_km"] - sweep["mae_low_km"], sweep["mae_high_km"] - sweep["mae_km"]
    axes.errorbar(
        sweep["last_memory_weight"], sweep["mae_km"], [below, above], fmt="o-", capsize=3, label="mean and 95% interval"
    )
    axes.set(xlabel="weight of the last memory cell (the one before has the rest)", ylabel="6 h validation error (km)")
    axes.legend()
    return figure


def correlograms(tables: dict[str, pd.DataFrame], step_h: int) -> Figure:
    """The ACF and PACF of each named variable."""
    figure, grid = plt.subplots(2, len(tables), figsize=(9, 4.4), sharex=True, sharey=True, squeeze=False)
    for column, (name, table) in zip(grid.T, tables.items(), strict=True):
        for axes, kind in zip(column, ("ACF", "PACF"), strict=True):
            axes.stem(table["lag"], table[kind], basefmt="grey")
            axes.set_title(f"{kind} of {name}")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.supxlabel(f"lag (rows of {step_h} h)", fontsize=10)
    figure.supylabel("correlation", fontsize=10)
    return figure


def epoch_curves(histories: list[pd.DataFrame], title: str) -> Figure:
    """Training loss and held-out error for trainings of several lengths."""
    history = pd.concat((each.assign(epochs=len(each)) for each in histories), ignore_index=True)
    figure, grid = plt.subplots(1, 2, figsize=(9.5, 3.6))
    labels = {"training": "training loss (scaled position)", "validation": "held-out error (km)"}
    for axes, (column, label) in zip(grid, labels.items(), strict=True):
        sns.lineplot(history, x="epoch", y=column, hue="epochs", palette="crest", legend="full", ax=axes)
        settled = history.loc[
            history["epoch"] > history["epochs"] / 8, column
        ]  # the first epochs would flatten the rest
        if settled.nunique() > 1:
            axes.set_ylim(settled.min() - (settled.max() - settled.min()) / 10, settled.max())
        axes.set_ylabel(label)
    figure.suptitle(title)
    return figure


def skill_by_lead(skill: pd.DataFrame, sample: str) -> Figure:
    axes = _lines_by_model(skill[skill["sample"] == sample], x="lead_h", y="skill_pct", marker=".")
    axes.set(xlabel="lead (h)", ylabel="error below CLIPER's (%)", title=f"The {sample} sample; higher is better")
    axes.xaxis.set_major_locator(MultipleLocator(24))
    return axes.figure


def _lines_by_model(rows: pd.DataFrame, **options: Any) -> Any:
    palette = {title_of(name): colour for name, colour in colours(rows["model"]).items()}
    _, axes = plt.subplots(figsize=(9, max(3.8, 0.25 * len(palette))))
    rows = rows.assign(model=rows["model"].map(title_of)).reset_index(drop=True)
    sns.lineplot(rows, hue="model", palette=palette, errorbar=None, ax=axes, **options)
    sns.move_legend(axes, "center left", bbox_to_anchor=(1, 0.5))
    return axes
