from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
from storms import frames_of, storm

from typhoon_utils.images import analogs, fusion
from typhoon_utils.images.marker import find_markers, marker_positions
from typhoon_utils.tracks.fixes import six_hourly

NOISE = np.random.default_rng(0).integers(0, 256, (2, 3, 64, 64)).astype(np.uint8)


def test_the_pyramid_loses_nothing():
    image, levels = fusion.decompose(NOISE)
    for level in levels:
        image = fusion.expand(image, level.details) + level.laplacian
    np.testing.assert_allclose(image, NOISE, atol=1e-3)


def test_equations_26_and_28_by_hand():
    ramp = np.broadcast_to(2.0 * np.arange(16), (3, 16, 16))
    assert fusion.mean_gradient(ramp)[0, 8, 8] == pytest.approx(2**0.5)
    assert fusion.energy(-ramp)[0, 8, 8] == pytest.approx(16)


def test_the_smoother_image_wins_in_either_place():
    flat = np.full_like(NOISE, 200)
    assert (fusion.fuse(flat, NOISE) == 200).all() and (fusion.fuse(NOISE, flat) == 200).all()


def test_close_markers_survive_fusion():
    fixes = six_hourly(pd.concat([storm("A", fixes=2), storm("B", fixes=2, step_km=135)]))
    images = frames_of(fixes).images
    position, _ = find_markers(fusion.fuse(images[1], images[3]), enhancement="clahe")
    np.testing.assert_allclose(position[0], marker_positions(fixes)[[1, 3]].mean(axis=0), atol=0.75)


def test_similarity_is_opencv_s_histogram_correlation():
    images = (NOISE // np.array([1, 2], np.uint8)[:, None, None, None])[:, None]
    counts = [cv2.calcHist([np.moveaxis(image[0], 0, -1)], [0, 1, 2], None, [8] * 3, [0, 256] * 3) for image in images]
    first, second = analogs.histograms(images)
    assert first @ second == pytest.approx(cv2.compareHist(*map(np.ravel, counts), cv2.HISTCMP_CORREL), abs=1e-5)


@pytest.fixture(scope="module")
def library():
    tracks = [
        storm("A-faster", fixes=2, step_km=140),
        storm("B-further", fixes=2, lon=160),
        storm("C-best", fixes=2, lon=152),
        storm("D-southward", fixes=2, heading=200),
        storm("E-test", fixes=2),
    ]
    frames = frames_of(six_hourly(pd.concat(tracks)))
    return analogs.AnalogLibrary(frames, frames.fixes["storm_id"] != "E-test")


def wanted(library):
    fix = library.frames.fixes.iloc[[9]]
    motion = fix[["lat", "lon", "heading_deg", "step_km"]].to_numpy().T
    return analogs.Moments(*motion, marker_positions(fix), analogs.histograms(library.frames.images[[9]]))


def test_the_library_holds_typical_training_moments_and_the_closest_is_taken(library):
    assert library.rows.tolist() == [1, 3, 5]
    assert library.search(wanted(library)).tolist() == [5]


@pytest.mark.parametrize(
    ("name", "change"), [("heading_deg", 31), ("step_km", -31), ("lon", -21), ("marker_px", -1.1), ("histograms", None)]
)
def test_each_filter_can_refuse(library, name, change):
    value = getattr(wanted(library), name)
    changed = replace(wanted(library), **{name: value + change if change else 0.79 * value})
    assert library.search(changed).tolist() == [analogs.NO_ANALOG]


def test_the_paper_s_rule_wipes_out_an_edge_that_one_image_has_and_the_larger_keeps_it():
    sea = np.full((3, 64, 64), 200, np.uint8)
    island = sea.copy()
    island[:, 24:36, 24:36] = 255
    for images in [(sea, island), (island, sea)]:
        assert np.ptp(fusion.fuse(*images)) < 10 and np.ptp(fusion.fuse(*images, "larger")) > 45
