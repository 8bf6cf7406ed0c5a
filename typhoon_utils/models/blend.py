"""The blend: a weighted mean of other people's forecasts, corrected for how agencies err, with 70% circles."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd

from typhoon_utils import StudyError, geo
from typhoon_utils.models.blend_consensus import Consensus
from typhoon_utils.models.blend_members import Members
from typhoon_utils.models.blend_weights import TYPICAL_KM, prior_ratios, running_ratios, trust
from typhoon_utils.models.forecaster import Model
from typhoon_utils.models.saved import load_model
from typhoon_utils.models.steernet import CIRCLE_PROBABILITY, EAST_AND_NORTH
from typhoon_utils.models.track_inputs import table_from_offsets
from typhoon_utils.storms import CASE, Storms
from typhoon_utils.tracks.basins import BASINS, basin_of
from typhoon_utils.tracks.forecasts import LEADS_H

log = logging.getLogger(__name__)
KNOTS_H = [6, 24, 72, 120]  # a coefficient is fitted at these leads, and runs straight between them
BETWEEN_KNOTS = np.column_stack([np.interp(LEADS_H, KNOTS_H, row) for row in np.eye(len(KNOTS_H))])  # [lead, knot]
FITTED_LEADS = np.isin(LEADS_H, [6, 12, 24, 48, 72, 96, 120])
MIN_BASIN_SHARE = 0.1


class Blend(Model):
    """`base` is a fitted SteerNet, by default the shipped one. It goes on where the guidance ends."""

    name: str = "blend"
    base: Any = None
    penalty: float = 300
    skill_half_life_days: float = 180  # for the sources' running errors
    fit_half_life_days: float = 1100  # agencies improve, so the fit leans on recent seasons

    basins: list[str]  # where it was fitted
    error_ratios: dict[str, float]  # by source, at the end of the fit
    coefficients: np.ndarray  # [lead, term]
    circle_coefficients: np.ndarray

    def fit(self, training: Storms, validation: Storms, *, truth: pd.DataFrame | None = None) -> Self:
        """Learn the corrections from `training`, and the sources' skill and the circles from both sets.

        With real-time fixes, give the best tracks under the same ids as `truth`. Real-time tracks stop before
        the fast last days of a storm, so circles fitted to them alone are too small.
        """
        if training.guidance is None or training.guidance.empty:
            raise StudyError(f"{self.name} needs guidance for the storms of its training seasons.")
        fixes = pd.concat([training.fixes, validation.fixes]).sort_values(["storm_id", "time"], ignore_index=True)
        storms = Storms(fixes, guidance=pd.concat([training.guidance, validation.guidance]))
        members, times = Members.at_every_fix(fixes, _guidance(storms)), fixes["time"]
        true = _true_paths(fixes, fixes if truth is None else truth)

        priors = prior_ratios(members.sources, {})
        ratios = running_ratios(members, true, times, priors, half_life_days=self.fit_half_life_days)
        self.error_ratios = dict(zip(members.sources, ratios[times.argmax()].round(3).tolist(), strict=True))

        rows = np.flatnonzero(fixes["history"] > 1)
        whole = self._consensus(storms, members, rows, priors)
        share = basin_of(whole.starts[whole.reached[:, 0]]).value_counts(normalize=True)
        self.basins = sorted(share.index[share >= MIN_BASIN_SHARE])
        true, recency = true[rows], 0.5 ** ((times.max() - times).dt.days.to_numpy()[rows] / self.fit_half_life_days)
        is_training = whole.starts["storm_id"].isin(training.fixes["storm_id"]).to_numpy()

        variants = list(_with_fewer_sources(whole))
        usable = np.array([each.reached & np.isfinite(true) & FITTED_LEADS for each in variants])
        if not usable[:, is_training].any():
            raise StudyError(f"{self.name} needs guidance that the tracks of its training seasons verify.")
        self._fit_path(variants, true, usable * (is_training * recency / recency[is_training].max())[:, None])
        self._fit_circles(variants, true, usable * recency[:, None] ** 2)  # errors' size changes fastest
        return self

    def _fit_path(self, variants: list[Consensus], true: np.ndarray, weights: np.ndarray) -> None:
        used = weights > 0
        terms = np.array([each.path_terms() / TYPICAL_KM[:, None] for each in variants])[used]
        misses = np.array([(true - each.path) / TYPICAL_KM for each in variants])[used]
        at_knots = np.einsum("nk,nt->nkt", BETWEEN_KNOTS[used.nonzero()[-1]], terms).reshape(len(terms), -1)
        found = quantile_ridge(at_knots, misses, weights[used], quantile=0.5, penalty=self.penalty, floor=0.3)
        self.coefficients = BETWEEN_KNOTS @ found.reshape(len(KNOTS_H), -1)

    def _fit_circles(self, variants: list[Consensus], true: np.ndarray, weights: np.ndarray) -> None:
        used = weights > 0
        terms = np.array([_circle_terms(each) for each in variants])[used]
        errors = np.array([np.abs(true - self._corrected(each)) / TYPICAL_KM for each in variants])[used]
        self.circle_coefficients = quantile_ridge(
            terms, np.log(errors + 0.01), weights[used], quantile=CIRCLE_PROBABILITY, penalty=10, floor=0.02
        )

    def forecast(self, storms: Storms, cases: pd.DataFrame) -> pd.DataFrame:
        """A start with no usable guidance gets SteerNet's forecast and circles."""
        consensus = self.consensus(storms, cases)
        radii_km = TYPICAL_KM * np.exp(_circle_terms(consensus) @ self.circle_coefficients)
        path, radii_km = consensus.continued(self._corrected(consensus), radii_km)
        if (elsewhere := ~self._at_home(consensus) & consensus.reached[:, :1]).any():
            log.warning(
                "The blend was fitted in the %s only: elsewhere it corrects no source, and its circles are no smaller "
                "than SteerNet's.",
                " and ".join(BASINS[code].title for code in self.basins),
            )
            radii_km = np.where(elsewhere, np.maximum(radii_km, consensus.own_radii_km), radii_km)
        offsets_km = np.stack([path.real, path.imag], axis=-1)
        return table_from_offsets(self.name, consensus.starts, offsets_km, np.maximum.accumulate(radii_km, axis=1))

    def sources(self, storms: Storms, cases: pd.DataFrame) -> pd.DataFrame:
        """The forecasts used in each case.

        Each has its `source`, its stamp `issued`, `age_h`, the last lead `last_h`, and `weight`, its share at 24 h.
        """
        consensus = self.consensus(storms, cases)
        case, source = np.nonzero(consensus.trust.any(axis=2))
        table = _cases(consensus.starts).iloc[case].assign(source=consensus.members.sources.to_numpy()[source])
        age_h = consensus.members.age_h[case, source]
        table["issued"] = (table["init_time"] - pd.to_timedelta(age_h, unit="h").round("s")).astype("datetime64[s]")
        table["age_h"], table["last_h"] = age_h, (LEADS_H * (consensus.trust[case, source] > 0)).max(axis=1)
        table["weight"] = consensus.shares[case, source][:, LEADS_H == 24].ravel()
        return table.sort_values([*CASE, "weight"], ascending=[True, True, False], ignore_index=True)

    def consensus(self, storms: Storms, cases: pd.DataFrame) -> Consensus:
        members = Members.at_every_fix(storms.fixes, _guidance(storms))
        rows = storms.at(cases).index.to_numpy()
        return self._consensus(storms, members, rows, prior_ratios(members.sources, self.error_ratios))

    def _consensus(self, storms: Storms, members: Members, rows: np.ndarray, priors: np.ndarray) -> Consensus:
        """`members` are at every fix, since earlier forecasts show the sources' skill. `rows` are the starts."""
        fixes = storms.fixes
        later = _true_paths(fixes, fixes)  # each is read only once its time has come
        delay_h = np.nan_to_num(_at_leads(fixes, fixes, ["delay_h"])[0])  # of fixes that fill a gap in a live track
        ratios = running_ratios(
            members, later, fixes["time"], priors, half_life_days=self.skill_half_life_days, delay_h=delay_h
        )
        starts, members = fixes.iloc[rows], members.at(rows)
        offsets_km, radii_km = (self.base or load_model("steernet")).predict(storms, _cases(starts))
        own = offsets_km @ EAST_AND_NORTH
        # No storm goes this far from SteerNet's path: such a forecast is miscopied, or for another storm.
        wild = (np.abs(members.paths - own[:, None]) > 500 + 5 * radii_km[:, None]).any(axis=2, keepdims=True)
        return Consensus(starts, members, trust(members, ratios[rows]) * ~wild, own, radii_km.astype(float))

    def _corrected(self, consensus: Consensus) -> np.ndarray:
        correction = np.einsum("clt,lt->cl", consensus.path_terms(), self.coefficients)
        return consensus.path + self._at_home(consensus) * correction

    def _at_home(self, consensus: Consensus) -> np.ndarray:
        return basin_of(consensus.starts).isin(self.basins).to_numpy()[:, None]


def quantile_ridge(
    terms: np.ndarray, target: np.ndarray, weights: np.ndarray, *, quantile: float, penalty: float, floor: float
) -> np.ndarray:
    """Real coefficients for a quantile of the target, by reweighted least squares. Misses under `floor` count squared.

    For vectors the quantile is 0.5, which minimises the mean distance.
    """
    ridge, emphasis = penalty * np.eye(terms.shape[1]), np.ones(len(target))
    for _ in range(30):
        weighted = terms.conj().T * (weights * emphasis)
        coefficients = np.linalg.solve((weighted @ terms).real + ridge, (weighted @ target).real)
        miss = target - terms @ coefficients
        emphasis = 2 * np.where(miss.real > 0, quantile, 1 - quantile) / np.maximum(np.abs(miss), floor)
    return coefficients


def _with_fewer_sources(whole: Consensus) -> Iterator[Consensus]:
    """All sources, as an archive has them; and a random half and a random one, as a live user may."""
    present = whole.trust.any(axis=2, keepdims=True)
    draw = present * np.random.default_rng(0).random(present.shape)
    yield whole
    yield replace(whole, trust=whole.trust * (draw > 0.5))
    yield replace(whole, trust=whole.trust * (draw == draw.max(axis=1, keepdims=True, initial=0)))


def _true_paths(starts: pd.DataFrame, truth: pd.DataFrame) -> np.ndarray:
    """Vectors [start, lead] to where `truth` has the storm, and NaN where it has no fix."""
    lat, lon = _at_leads(starts, truth, ["lat", "lon"])
    east_km, north_km = geo.offset_km(starts[["lat"]].to_numpy(), starts[["lon"]].to_numpy(), lat, lon)
    return east_km + 1j * north_km


def _at_leads(starts: pd.DataFrame, truth: pd.DataFrame, columns: list[str]) -> list[np.ndarray]:
    times = starts[["time"]].to_numpy() + LEADS_H.astype("timedelta64[h]")
    wanted = pd.DataFrame({"storm_id": starts["storm_id"].to_numpy().repeat(len(LEADS_H)), "time": times.ravel()})
    found = wanted.merge(truth.reindex(columns=["storm_id", "time", *columns]), how="left")
    return [found[name].to_numpy().reshape(times.shape) for name in columns]


def _circle_terms(consensus: Consensus) -> np.ndarray:
    levels = np.broadcast_to(BETWEEN_KNOTS, (len(consensus.starts), *BETWEEN_KNOTS.shape))
    return np.concatenate([levels, consensus.circle_terms()], axis=-1)


def _guidance(storms: Storms) -> pd.DataFrame:
    if storms.guidance is None:
        raise StudyError("The blend needs other forecasts (--guidance).")
    return storms.guidance


def _cases(fixes: pd.DataFrame) -> pd.DataFrame:
    return fixes.rename(columns={"time": "init_time"})[CASE]
