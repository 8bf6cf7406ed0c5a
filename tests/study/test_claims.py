import pandas as pd
import pytest

from typhoon_utils.study import claims, comparison
from typhoon_utils.study.claims import Claim
from typhoon_utils.study.settings import load_settings
from typhoon_utils.study.tables import readable, table_html, table_latex

LEADS_H = [12, 18, 24, 48]


def errors_of(**models):
    """Ten storms of very different difficulty. Each model adds its km for each lead, in a list for each seed."""
    rows = [
        ("paper", model, seed, f"S{storm}", pd.Timestamp("2021-07-01"), lead_h, 100.0 + 50 * storm + added_km)
        for model, seeds in models.items()
        for seed, by_lead in enumerate(seeds)
        for lead_h, added_km in zip(LEADS_H, by_lead, strict=True)
        for storm in range(10)
    ]
    return pd.DataFrame(rows, columns=["sample", "model", "seed", "storm_id", "init_time", "lead_h", "error_km"])


@pytest.mark.parametrize(
    ("seeds", "verdict"),
    [
        ([[-1, -2, -3, -4]] * 3, "Holds"),
        ([[-1, -2, -3, -4]], "Holds (one seed)"),
        ([[0, 0, -3, -4]] * 2, "Holds at 24 and 48 h only"),
        ([[1, 2, 3, 4]] * 2, "Reversed"),
        ([[-1, 0, 0, 4]] * 2, "Mixed: holds at 12 h, reversed at 48 h"),
        ([[-9] * 4, [-9] * 4, [3] * 4], "No clear difference"),  # one seed in three disagrees
    ],
)
def test_verdicts(seeds, verdict):
    asked = [Claim("A beats CLIPER", "a", "cliper"), Claim("C is absent", "c", "cliper")]
    table = claims.judged(asked, errors_of(a=seeds, cliper=[[0] * 4]))
    assert table["verdict"].tolist() == [verdict] and table["seeds"].item() == len(seeds)
    assert table["size_km"].item() == pytest.approx(sum(seed[2] for seed in seeds) / len(seeds))


def test_one_seed_on_either_side_is_marked():
    errors = errors_of(a=[[-1] * 4] * 3, mine=[[0] * 4], cliper=[[1] * 4], persistence=[[2] * 4])
    table = claims.judged([Claim("", "a", "mine"), Claim("", "cliper", "persistence")], errors)
    assert table["verdict"].tolist() == ["Holds (one seed)", "Holds"]


def test_a_recipe_that_cannot_test_memory_is_marked():
    errors = errors_of(a=[[-1] * 4] * 2, b=[[0] * 4] * 2)
    verdicts = {
        profile: claims.judged([Claim("", "a", "b", *claims.memory_limit(load_settings(profile)))], errors)["verdict"][
            0
        ]
        for profile in ("quick", "full", "paper")
    }
    assert verdicts == {"quick": "Holds (no fair test)", "full": "Holds", "paper": "Holds"}


def test_the_headline_names_the_runner_up_and_a_lead_that_another_wins():
    text = comparison.winner_in_words(errors_of(gru=[[2, 0, 0, 0]], cliper=[[1, -1, 4, 9]], persistence=[[40] * 4]))
    assert text.startswith(
        "GRU is best at 24 h, with a mean error of 325.0 km. The runner-up, CLIPER, is 4.0 km behind"
    )
    assert "Persistence is 40.0 km behind" in text
    assert text.endswith("The lowest error at 12 and 18 h is that of CLIPER.")


@pytest.mark.parametrize(
    ("verdicts", "ending"),
    [
        (["Holds (no fair test)"], "X paper's claims: the table says how they fell here, and why."),
        (["Holds", "Reversed"], "“Claim 0”: holds. “Claim 1”: reversed."),
        (["Reversed"] + ["Holds"] * 6, "paper. “Claim 0”: reversed. The table has 6 more."),
    ],
)
def test_verdicts_in_words(verdicts, ending):
    table = pd.DataFrame({"claim": [f"Claim {number}" for number in range(len(verdicts))], "verdict": verdicts})
    assert claims.in_words("X", table).endswith(ending)


def test_a_table_has_words_units_intervals_and_spreads():
    row = {"model": "convlstm3", "lead_h": 24, "mae_km": 200.04, "mae_low_km": 190.0, "mae_high_km": 210.0}
    table = pd.DataFrame([row | {"mae_km_sd": 1.5}, row | {"model": "mine", "mae_km_sd": None}])
    assert readable(table).to_dict("list") == {
        "Model": ["ConvLSTM Model 3", "mine"],
        "Lead (h)": ["24", "24"],
        "Mean error (km)": ["200.0 ± 1.5", "200.0"],
        "95% interval (km)": ["190.0 to 210.0"] * 2,
    }


def test_text_stays_text_in_pages_and_in_latex():
    table = pd.DataFrame({"name_<b>": [r"<script>50% of $x_1 & \input{y}"] * 3})
    html = table_html(table, "<i>", rows=2, links={})
    assert not any(tag in html for tag in ("<script", "<b>", "<i>")) and "The first 2 of 3 rows." in html
    latex = table_latex(table, "100% a_b")
    assert r"50\% of \$x\_1 \& \textbackslash input\{y\}" in latex and r"\caption{100\% a\_b}" in latex
