import matplotlib.pyplot as plt
import pandas as pd

from typhoon_utils.plots.charts import error_by_lead
from typhoon_utils.plots.style import credit, use_style
from typhoon_utils.study.tables import table_html


def test_a_credited_figure_keeps_its_legend_clear_of_the_axes():
    use_style()
    table = pd.DataFrame({"sample": "paper", "model": "persistence", "lead_h": [6, 12], "mae_km": [40.0, 100.0]})
    figure = error_by_lead(table, "paper", max_lead_h=48)
    credit(figure, "Data: made up")
    figure.draw_without_rendering()
    assert not any(figure.legends[0].get_window_extent().overlaps(axes.get_tightbbox()) for axes in figure.axes)
    plt.close(figure)


def test_a_column_has_one_number_of_decimals():
    html = table_html(pd.DataFrame({"mae_km": [116.0, 165.42]}), "", rows=2, links={})
    assert ">116.0</td>" in html and ">165.4</td>" in html
