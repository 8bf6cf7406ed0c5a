"""The eight notebooks: what each builds on, which settings are its own, and what it must make."""

from dataclasses import dataclass

from typhoon_utils.study import settings as groups
from typhoon_utils.study.settings import Group, Settings


@dataclass(frozen=True)
class Stage:
    name: str
    title: str
    needs: tuple[int, ...]
    makes: str  # the tables, figures, findings and stored results that it has in every run; models are in the registry
    settings: type[Group] = Group
    shows_fields: bool = True


STAGES = {
    1: Stage(
        "01_data",
        "Data",
        (),
        "track_split storms_by_role variables image_split fixes cases samples left_out table1_latitude_steps "
        "table2_longitude_steps south_china_sea clstm_variables clstm_table2_filling",
        groups.DataSettings,
    ),
    2: Stage(
        "02_feature_selection",
        "Feature selection",
        (1,),
        "variable_groups group_grades best_groups table5_weights clstm_table3_stationarity autocorrelations "
        "clstm_table4_granger clstm_features",
        groups.SelectionSettings,
    ),
    3: Stage("03_images", "Images", (2,), "colour_scales fields_on_the_map image_series marker_recovery"),
    4: Stage(
        "04_track_models",
        "Track models",
        (2,),
        "recurrent_learning clstm_test clstm_best clstm_epochs lionrock clstm_ablation clstm_verdicts",
        groups.TrackModelSettings,
        shows_fields=False,
    ),
    5: Stage(
        "05_convlstm",
        "ConvLSTM",
        (3,),
        "convlstm_learning markers_models_1_2 memory_sweep sweep_verdict",
        groups.ConvLstmSettings,
    ),
    6: Stage("06_fusion", "Fusion", (5,), "markers_model_3 examples"),
    7: Stage(
        "07_steernet",
        "SteerNet",
        (1,),
        "steernet_learning steernet_rivals",
        groups.SteerNetSettings,
        shows_fields=False,
    ),
    8: Stage(
        "08_multistep_eval",
        "Evaluation",
        (4,),
        "track_error leaderboard error_by_lead paired_differences skill along_and_across circles claims_clstm",
        groups.EvaluationSettings,
    ),
}


def needs(number: int, settings: Settings) -> list[int]:
    """Every notebook that must have run before this one. The last needs all the others of the run."""
    direct = {*STAGES[number].needs, *(settings.notebooks if number == max(STAGES) else ())} - {number}
    return sorted(direct.union(*(needs(earlier, settings) for earlier in direct)))
