import pytest

from typhoon_utils import StudyError
from typhoon_utils.study.settings import load_settings
from typhoon_utils.study.splits import pretraining_roles


def test_pretraining_learns_from_its_seasons_and_validates_on_the_last(real_fixes):
    roles = pretraining_roles(real_fixes, load_settings("era5-2016"))
    seasons = real_fixes["season"].groupby(roles).unique()
    assert (list(seasons["training"]), list(seasons["validation"])) == ([2009, 2010, 2011, 2012, 2013, 2014], [2015])


@pytest.mark.parametrize("kept", ["season >= 2015", "season != 2015"])
def test_tracks_without_the_pretraining_seasons_are_refused(real_fixes, kept):
    with pytest.raises(StudyError, match="pretraining_seasons need storms in 2015"):
        pretraining_roles(real_fixes.query(kept), load_settings("era5-2016"))
