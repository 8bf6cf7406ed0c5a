import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter
from storms import frames_of, storm

from typhoon_utils import geo
from typhoon_utils.images import marker
from typhoon_utils.images.polynomial import MarkerPolynomial
from typhoon_utils.tracks.fixes import six_hourly

PINK = np.broadcast_to(np.array([255, 150, 150], np.uint8)[:, None, None], (3, 64, 64))


def test_equations_17_and_18_by_hand():
    lat, lon = marker.next_centre(np.array(57.05), np.array(130.0), np.array([40.0, 48.0]))
    assert (lat, lon) == pytest.approx((60, 130 - 8 * 1300 / (111 * 0.5) / 64))


@given(st.floats(-40, 55), st.sampled_from([130, 179.9, 180.1, 359.9]), st.floats(0, 360), st.floats(0, 450))
def test_a_true_image_gives_the_step_back(lat, lon, heading, step_km):
    fixes = six_hourly(storm(fixes=2, lat=lat, lon=lon, heading=heading, step_km=step_km))
    positions, found = marker.find_markers(frames_of(fixes).images[:, 0], enhancement="equalise_value")
    assert found.tolist() == [marker.Found.NO, marker.Found.DIRECTLY]
    centre = marker.next_centre(fixes["lat"][0], fixes["lon"][0], positions[1])
    assert geo.distance_km(*centre, fixes["lat"][1], fixes["lon"][1]) < 5


@pytest.mark.parametrize("enhancement", ["equalise_rgb", "equalise_value", "clahe"])
def test_a_faint_marker_is_found_by_enhancing_but_noise_is_not(enhancement):
    faint = gaussian_filter(marker.draw_marker(PINK, np.array([40.0, 25.0])).astype(float), (0, 4, 4))
    noise = PINK - np.random.default_rng(0).integers(0, 20, PINK.shape)
    positions, found = marker.find_markers(np.stack([faint, noise]).astype(np.uint8), enhancement=enhancement)
    assert found.tolist() == [marker.Found.ENHANCED, marker.Found.NO]
    np.testing.assert_allclose(positions, [[40, 25], [np.nan, np.nan]], atol=0.5)


def test_erasing_restores_the_colours_beneath():
    here, there = (marker.draw_marker(PINK, np.array(at)) for at in ([20.0, 20.0], [40.0, 40.0]))
    erased = marker.erase_marker(here, here, there)
    assert (erased[:, 19:21, 19:21] == PINK[:, :2, :2]).all()
    assert np.abs(erased.astype(int) - PINK).max() <= 255 / marker.BLACK  # the rounding of a nearly black rim
    assert cv2.cvtColor(np.moveaxis(marker.erase_marker(here), 0, -1), cv2.COLOR_RGB2HSV)[..., 2].min() == 255


def test_the_polynomial_learns_a_curve_stays_bounded_and_skips_a_lost_variable():
    estimates = np.random.default_rng(0).uniform(22, 42, (3000, 1, 2)).repeat(2, axis=1)
    polynomial = MarkerPolynomial.fit(
        estimates, estimates[:, 0] + ((estimates[:, 0] - 32) / 8) ** 3, np.array([0.7, 0.3])
    )
    asked = np.array([[[40, 24], [np.nan, np.nan]], [[60, 4], [60, 4]], [[np.nan] * 2] * 2])
    np.testing.assert_allclose(polynomial(asked), [[41, 23], [62.2, 1.8], [np.nan, np.nan]], atol=0.15)


def test_one_variables_polynomial_serves_for_two():
    estimates = np.random.default_rng(0).uniform(22, 42, (3000, 1, 2))
    cubic = MarkerPolynomial.fit(estimates, estimates[:, 0] + ((estimates[:, 0] - 32) / 8) ** 3, np.ones(1))
    # 40 becomes 41, 24 becomes 23, and 32 stays.
    joined = cubic.widened(np.array([0.75, 0.25]))(np.array([[[40.0, 32], [24, 40]]]))
    np.testing.assert_allclose(joined, [[0.75 * 41 + 0.25 * 23, 0.75 * 32 + 0.25 * 41]], atol=0.05)
