"""What one forecast means on the ground: its landfalls, and how near it comes to the user's places, in words."""

from collections.abc import Sequence
from datetime import tzinfo
from functools import cached_property
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from typhoon_utils import geo
from typhoon_utils.live.landfall import Landfall, crossings, landfalls
from typhoon_utils.live.places import Place, whereabouts
from typhoon_utils.live.simulation import STRIKE_KM, TRACKS, circle, forecast_track, simulate, strike_chance
from typhoon_utils.plots.geography import landmass_at

NOTICE = "This is research. Warnings come from your national weather service."
RANGES = "Such a chance is for the whole island or mainland, and 'likely' means 7 times in 10."
GRID_POINTS, GRID_MARGIN_KM = 90, 200
STALE_H = 13  # fixes are 6 h apart, and take about as long again to be published


class Approach(NamedTuple):
    place: Place
    hour: int
    distance_km: float
    chance: float  # that the centre passes within 120 km; NaN for a forecast without circles


class Outlook:
    """For one model's `forecast` from the fix `start`. Hours count from the start, and clock times are in `zone`."""

    def __init__(self, start: pd.Series, forecast: pd.DataFrame, places: Sequence[Place], zone: tzinfo) -> None:
        self.start, self.rows, self.zone, self.last_h = start, forecast, zone, int(forecast["lead_h"].max())
        self.track, self.simulated = forecast_track(start, forecast), simulate(start, forecast)
        self.crossings = None if self.simulated is None else crossings(self.simulated)
        self.landfalls = landfalls(crossings(self.track), self.crossings)
        # The last hour that most of the simulated tracks reach.
        alive = np.isfinite((self.simulated or self.track).lat).mean(axis=0)
        self.lasts_h = int(np.flatnonzero(alive >= 0.5)[-1])
        self.approaches = [self._approach(place) for place in places]

    def clock(self, hour: float, pattern: str = "%a %d %b %H:%M") -> str:
        time = self.start["time"] + pd.Timedelta(hours=round(hour))
        return time.tz_localize("UTC").tz_convert(self.zone).strftime(pattern)

    def title(self, *, named: bool = True) -> str:
        name, storm_id = self.start["name"], self.start["storm_id"]
        return f"{name} ({storm_id})" if named and pd.notna(name) and name != storm_id else storm_id

    def issued(self) -> str:
        offsets = dict.fromkeys(self.clock(hour, "%z") for hour in (0, self.last_h))  # the clocks may change
        from_utc = ", then ".join(f"UTC{offset[:3]}:{offset[3:]}" for offset in offsets)
        zone = f"{self.zone} time ({from_utc})" if isinstance(self.zone, ZoneInfo) else self.zone
        return f"Forecast from {self.clock(0, '%a %d %b %Y %H:%M')}. All times are in {zone}."

    def landfall_sentences(self) -> list[str]:
        """Those of the forecast track come first."""
        sentences = [self._describe_landfall(each) for each in self.landfalls if each.on_track]
        ashore = landmass_at(*self.track)[0, 0] > 0
        landfall = "new landfall" if ashore else "landfall"
        period = f"in the next {self.last_h} h"
        sentences = sentences or [f"The forecast track makes no {landfall} {period}, small islands aside."]
        if ashore:
            sentences.insert(0, "The centre is already over land.")
        sentences += [self._describe_landfall(each) for each in self.landfalls if not each.on_track]
        if self.crossings is not None:
            if self.landfalls:
                sentences.append(RANGES)
            chance = percent(self.crossings["track"].nunique() / TRACKS)
            sentences.append(f"The chance of a {landfall} on any mainland or large island {period} is {chance}.")
        if self.lasts_h < self.last_h:
            sentences.append(f"By {self.clock(self.lasts_h)} the cyclone has probably ended, but its rain can go on.")
        return sentences

    def place_sentences(self) -> list[str]:
        return [self._describe_approach(approach) for approach in self.approaches]

    def _approach(self, place: Place) -> Approach:
        away_km = geo.distance_km(place.lat, place.lon, self.track.lat[0], self.track.lon[0])
        chance = np.nan
        if self.simulated is not None:
            chance = strike_chance(self.simulated, np.array(place.lat), np.array(place.lon)).item()
        return Approach(place, int(away_km.argmin()), float(away_km.min()), chance)

    def _describe_approach(self, approach: Approach) -> str:
        when = {0: "at its start, ", self.last_h: "at its end, "}.get(approach.hour, "on ") + self.clock(approach.hour)
        text = f"{approach.place.name}: the forecast track is closest {when}, {rough_km(approach.distance_km)} away."
        if np.isnan(approach.chance):
            return text
        event = f"the centre passes within {STRIKE_KM} km in the next {self.last_h} h"
        return f"{text} The chance that {event} is {percent(approach.chance)}."

    def _describe_landfall(self, landfall: Landfall) -> str:
        where = whereabouts(landfall.lat, landfall.lon)
        text = f"Landfall {where}, about {self.clock(landfall.hour)}"
        if np.isnan(landfall.within_km):
            return f"{text}."
        times = " to ".join(self.clock(hour, "%a %d %H:%M") for hour in (landfall.earliest_h, landfall.latest_h))
        ranges = f"{percent(landfall.chance)} chance, likely {times} and within {rough_km(landfall.within_km)}."
        return f"{text}: {ranges}" if landfall.on_track else f"Possible landfall {where}: {ranges}"

    @cached_property
    def chance_grid(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Latitudes, longitudes and the chance of a pass there, wherever it may be over a few percent."""
        assert self.simulated is not None
        rings = [circle(row.lat, row.lon, 1.1 * row.radius70_km + GRID_MARGIN_KM) for row in self.rows.itertuples()]
        lat, lon = np.hstack([circle(self.start["lat"], self.start["lon"], GRID_MARGIN_KM), *rings])
        lon = self.start["lon"] + geo.signed_deg(lon - self.start["lon"])
        lat, lon = np.meshgrid(*(np.linspace(each.min(), each.max(), GRID_POINTS) for each in (lat, lon)))
        return lat, lon, strike_chance(self.simulated, lat, lon)


def age_text(age: pd.Timedelta) -> str:
    hours = age / pd.Timedelta(hours=1)
    if hours < -1:
        return "in the future, so check its time zone"
    if hours < STALE_H:
        return f"{max(hours, 0):.0f} h old"
    length = f"{hours:.0f} h" if hours < 72 else f"{age.days:,} days"
    return f"{length} old, so this forecast is not current"


def percent(chance: float) -> str:
    """No forecast is certain."""
    if chance < 0.01:
        return "under 1%"
    return "over 99%" if chance > 0.99 else f"{chance:.0%}"


def rough_km(distance_km: float) -> str:
    return f"{max(round(distance_km, -1), 10):,.0f} km"
