"""One function for the command, the notebook and a user's own program."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from typhoon_utils import StudyError
from typhoon_utils.fields.variables import Fields
from typhoon_utils.live.inputs import (
    latest_guidance,
    live_fields,
    live_guidance,
    naming_parameters,
    source_label,
    track_paths,
    true_track,
    unused_sentences,
)
from typhoon_utils.live.outlook import Outlook, age_text
from typhoon_utils.live.places import Place, parse_place, parse_zone, position_text
from typhoon_utils.live.starts import MAX_GAP, forecast_from, regridded, usable_starts
from typhoon_utils.models.forecaster import Forecaster
from typhoon_utils.models.registry import MODELS, is_ours, title_of
from typhoon_utils.models.saved import load_model
from typhoon_utils.storms import CASE, Storms, as_list, choose_storm, named_storms
from typhoon_utils.tracks.fixes import STEP
from typhoon_utils.tracks.read import read_tracks
from typhoon_utils.tracks.sources import AGENCY, kind_of
from typhoon_utils.tracks.table import basin_at, real_fixes
from typhoon_utils.tracks.times import parse_time

if TYPE_CHECKING:
    from matplotlib.figure import Figure

log = logging.getLogger(__name__)
DEFAULT_MODEL, WITH_FIELDS, WITH_GUIDANCE = "steernet", "steernet-fields", "blend"


@dataclass(frozen=True, repr=False, eq=False)
class Forecast:
    """The forecast `table`, best model last; the `past` fixes that it was made from; and the matched `guidance`.

    `source` says where those came from, and `sources` whose forecasts the blend used, with their ages and weights.
    `unused` says why it left the others out. `truth` is the storm's track as it turned out.
    """

    table: pd.DataFrame
    past: pd.DataFrame
    guidance: pd.DataFrame | None = None
    source: str = ""
    sources: pd.DataFrame | None = None
    places: Sequence[Place] = ()
    zone: tzinfo = UTC
    truth: pd.DataFrame | None = None
    unused: Sequence[str] = ()
    blend_basins: Sequence[str] = ()  # where it was fitted

    @property
    def best(self) -> pd.DataFrame:
        return self.table[self.table["model"] == self.table["model"].iloc[-1]]

    @property
    def model_title(self) -> str:
        model = self.table["model"].iloc[-1]
        has_no_source = model == WITH_GUIDANCE and self.sources is not None and self.sources.empty
        return title_of(DEFAULT_MODEL if has_no_source else model)

    @cached_property
    def outlook(self) -> Outlook:
        """The best model's landfalls, and its approaches to the `places`."""
        if len(self.table.drop_duplicates(CASE)) > 1:
            raise StudyError("Maps, files and places are for one forecast: leave out `every_fix`.")
        fixes = self.past[self.past["time"] == self.table["init_time"].iloc[0]]
        start = fixes.assign(basin=basin_at(fixes["lat"], fixes["lon"])).iloc[0]
        return Outlook(start, self.best, self.places, self.zone)

    @cached_property
    def others(self) -> pd.DataFrame:
        """Each source's latest forecast, with any members, for the hours that ours covers; the weightiest first."""
        if self.guidance is None or self.guidance.empty:
            return pd.DataFrame(columns=["model"])
        rows = latest_guidance(self.guidance, self.outlook.start["time"], self.outlook.last_h)
        weights = {} if self.sources is None else self.sources.set_index("source")["weight"].to_dict()
        rows["weight"] = rows["model"].map(weights).astype(float).fillna(0)
        return rows.sort_values("weight", ascending=False, kind="stable")

    @property
    def happened(self) -> pd.DataFrame:
        """The `truth` in the hours that the forecast covers."""
        truth, start = self.past[:0] if self.truth is None else self.truth, self.outlook.start["time"]
        return truth[truth["time"].between(start, start + pd.Timedelta(hours=self.outlook.last_h))]

    @property
    def caveats(self) -> list[str]:
        """Where a blend is less than it looks."""
        if self.sources is None or self.sources.empty:
            return []
        sentences, last_h = [], self.sources["last_h"].max()
        if last_h < self.outlook.last_h:
            sentences.append(f"No source reaches past {self.outlook.clock(last_h)}: from then on SteerNet leads.")
        if self.outlook.start["basin"] not in self.blend_basins:
            sentences.append("The blend was fitted in another ocean: here its circles and chances are untested.")
        elif not (kind_of(self.sources["source"]) == AGENCY).any():
            sentences.append(
                "The blend was fitted to agencies: with models alone its circles and chances are untested."
            )
        return sentences

    def summary(self, now: str | pd.Timestamp | None = None) -> str:
        """What the forecast was made from, how old that is `now`, and what it means on the ground."""
        outlook, start = self.outlook, self.outlook.start
        age = (parse_time(str(now)) if now else pd.Timestamp.now("UTC").tz_localize(None)) - start["time"]
        lines = [
            f"{outlook.title()}, by {self.model_title}. {outlook.issued()}",
            f"The fix, at {position_text(start['lat'], start['lon'])}, is {age_text(age)}. Data: {self.source}.",
        ]
        if self.sources is not None and self.sources.empty:
            lines.append("No guidance could be used, so the blend is SteerNet.")
        elif self.sources is not None:
            lines.append("The blend's sources, with their age at the fix, their last lead and their weight at 24 h:")
            for row in self.sources.itertuples():
                issued = outlook.clock(-row.age_h)
                lines.append(
                    f"  {row.source:10} {issued} {row.age_h:3.0f} h old, to {row.last_h:3} h {row.weight:4.0%}"
                )
        elif self.guidance is not None and self.table["model"].iloc[-1] in MODELS:
            lines.append(f"{self.model_title} does not use the guidance.")
        return "\n".join(
            [*lines, *self.unused, *self.caveats, *outlook.landfall_sentences(), *outlook.place_sentences()]
        )

    def plot(self, kind: str = "track") -> "Figure":
        """The map of the "track", of the "chance" of a pass, or of the "guidance"."""
        from typhoon_utils.live.maps import draw_map

        return draw_map(self, kind)

    def save(self, folder: str | Path) -> None:
        """Write the table, the maps, a page, GeoJSON and an a-deck. No file of the user's is replaced."""
        from typhoon_utils.live.export import write_files

        write_files(self, Path(folder))

    def __repr__(self) -> str:
        starts = self.table.drop_duplicates(CASE)
        start = "{storm_id} from {init_time:%Y-%m-%d %H:%M} UTC".format_map(starts.iloc[0])
        subject = start if len(starts) == 1 else f"{len(starts):,} starts"
        return f"<Forecast: {subject}, to {self.table['lead_h'].max()} h, by {', '.join(self.table['model'].unique())}>"


@naming_parameters()
def forecast_storm(
    tracks: Any,
    *,
    storm: str | None = None,
    at: str | pd.Timestamp | None = None,
    every_fix: bool = False,
    fields: Any = (),
    guidance: Any = (),
    run: str | Path | None = None,
    model: str | Forecaster = DEFAULT_MODEL,
    code: str | Path | None = None,
    read_as: str = "",
    place: str | Sequence[str] | None = None,
    zone: str = "UTC",
    truth: Any = None,
) -> Forecast:
    """Forecast one storm from its latest fix at or before `at`, or with `every_fix` from all usable fixes.

    `tracks` is track files, a track table, or a folder of tracks/, fields/ and guidance/. `fields` adds
    steernet-fields, and `guidance` adds the blend. `model` may also be a fitted model, a saved one's file, or the id
    of any model of the study in the folder `run`. `place`, `zone` and the `truth` are for the maps and the summary.
    """
    places, clock_zone = [parse_place(text) for text in as_list(place or None)], parse_zone(zone or "UTC")
    known = real_fixes(read_tracks(*track_paths(tracks), read_as=read_as))
    past = _past(known, storm, None if at is None else _time(at), every_fix)
    starts = usable_starts(past, every_fix=every_fix)
    arrived, given = live_guidance(guidance, tracks, known, past)
    inputs = Storms(past, live_fields(fields, tracks), arrived)
    models = _models(model, inputs, run, code)
    table = pd.concat([forecast_from(each, inputs, starts) for each in models], ignore_index=True)
    if "fields_used" in table:
        _note_missing_fields(table.dropna(subset="fields_used"))
        table["fields_used"] = table["fields_used"].eq(True)
    used_fields = _fields_used(models[-1], inputs, table)
    sources = _blend_sources(models[-1], inputs, starts)
    if used_fields and sources is not None and sources.empty:  # the blend is then SteerNet, which fields improve on
        table = table.sort_values("model", key=lambda names: names == WITH_FIELDS, kind="stable", ignore_index=True)
    source = source_label(tracks, truth, used_fields, sources)
    happened = true_track(truth, past, read_as) if as_list(truth) else None
    forecast = Forecast(table, past, arrived, source, sources, places, clock_zone, happened)
    if sources is None or arrived is None:
        return forecast
    unused = unused_sentences(given, sources["source"], arrived, starts["init_time"].item())
    return replace(forecast, unused=unused, blend_basins=getattr(models[-1], "basins", ()))


def _past(known: pd.DataFrame, storm: str | None, limit: pd.Timestamp | None, every_fix: bool) -> pd.DataFrame:
    """The fixes of the chosen storm, or of all of them, up to the `limit`."""
    if limit is not None:
        known = named_storms(known, storm) if storm else known
        first_time, known = known["time"].min(), known[known["time"] <= limit]
        if known.empty:
            raise StudyError(f"There is no fix at or before {limit:%Y-%m-%d %H:%M} UTC: the first is at {first_time}.")
        # Names come round again, and a time says which storm is meant.
        active = known["storm_id"].isin(known.loc[known["time"] >= limit - MAX_GAP, "storm_id"])
        known = known[active] if active.any() and not every_fix else known
    past = known if every_fix and not storm else choose_storm(known, storm)
    if limit is not None and not every_fix and past["time"].iloc[-1] != limit:
        log.warning("The forecast starts at %s UTC, the storm's last fix by then.", past["time"].iloc[-1])
    return past


def _fields_used(model: Any, inputs: Storms, table: pd.DataFrame) -> Fields | None:
    if getattr(model, "parametric", False):  # an image model that makes its own
        from typhoon_utils.fields.parametric import ParametricFields

        return ParametricFields()
    if "fields_used" in table:
        return inputs.fields if table["fields_used"].any() else None
    return None if is_ours(model) and not model.reads_fields else inputs.fields


def _blend_sources(model: Any, inputs: Storms, starts: pd.DataFrame) -> pd.DataFrame | None:
    if model.name != WITH_GUIDANCE or not is_ours(model) or len(starts) > 1:
        return None
    time = starts["init_time"].item()
    storms = replace(inputs, fixes=regridded(inputs.fixes, time - time.floor(STEP)))
    return model.sources(storms, starts)


def _models(model: Any, inputs: Storms, run: str | Path | None, code: str | Path | None) -> list[Forecaster]:
    """The model that was asked for; or SteerNet, followed by those that the other inputs allow."""
    if not isinstance(model, str | Path):
        return [model]
    if model not in (DEFAULT_MODEL, WITH_FIELDS, WITH_GUIDANCE):
        return [load_model(model, run=run, code=code)]
    if model == WITH_GUIDANCE and inputs.guidance is None:
        raise StudyError(f"The {MODELS[WITH_GUIDANCE].title.lower()} needs other forecasts (`guidance`).")
    models = [load_model(DEFAULT_MODEL, run=run)]
    if inputs.fields or model == WITH_FIELDS:
        models.append(load_model(WITH_FIELDS, run=run))
    if inputs.guidance is not None:
        has_own = run and (Path(run) / f"models/{WITH_GUIDANCE}.npz").is_file()
        models.append(load_model(WITH_GUIDANCE, run=run if has_own else None))
        models[-1].base = models[0]
    return models


def _note_missing_fields(table: pd.DataFrame) -> None:
    used = table.drop_duplicates(["storm_id", "init_time"])["fields_used"].astype(bool)
    if not used.all():
        log.warning(
            "%s equals %s at %d of %d starts: it needs its variables (the shipped one: z500, u10 and v10) within "
            "1100 km, valid at the fix's time, and from a run that had arrived by then.",
            *(WITH_FIELDS, DEFAULT_MODEL, (~used).sum(), len(used)),
        )


def _time(at: str | pd.Timestamp) -> pd.Timestamp:
    try:
        return parse_time(str(at))
    except StudyError:
        raise StudyError(f"{at!r} is no clear time: write it as 2021-07-31 06:00 (UTC) or 2021073106.") from None
