"""SteerNet's track averaged with those of its nearest rivals, whose errors are partly their own."""

from typing import Any, Self

import numpy as np
import pandas as pd

from typhoon_utils import StudyError
from typhoon_utils.models.forecaster import Model
from typhoon_utils.models.recurrent import Recurrent
from typhoon_utils.models.track_inputs import table_from_offsets
from typhoon_utils.storms import Storms


class SteerNetMean(Model):
    """Half the fitted SteerNet `base`, and a quarter each of a GRU and an LSTM. The circles are SteerNet's."""

    name: str = "steernet-mean"
    base: Any = None
    epochs: int = 12
    seed: int | None = None
    basin = "WP"  # where it learnt: `fit` sets it

    rivals: list[Recurrent]

    def fit(self, training: Storms, validation: Storms) -> Self:
        if not hasattr(self.base, "predict"):
            raise StudyError(f"{self.name} needs a fitted SteerNet as its `base`.")
        self.rivals = [
            Recurrent(name=layer.lower(), layer=layer, epochs=self.epochs, seed=self.seed).fit(training, validation)
            for layer in ("GRU", "LSTM")
        ]
        self.basin = self.rivals[0].basin
        return self

    def forecast(self, storms: Storms, cases: pd.DataFrame) -> pd.DataFrame:
        offsets_km, radii_km = self.base.predict(storms, cases)
        rivals_km = np.mean([rival.predict(storms, cases) for rival in self.rivals], axis=0)
        return table_from_offsets(self.name, storms.at(cases), (offsets_km + rivals_km) / 2, radii_km)
