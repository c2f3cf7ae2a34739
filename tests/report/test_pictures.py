import numpy as np
import pytest
from PIL import Image
from planted import FREQUENCIES, MICS, PLANE, planted_scene
from reported import FIELD_OF_VIEW, hottest_in_photo, in_photo, write_photo
from scenes import RATE, noise

import sonosift as ss
from sonosift.acoustics.geometry import sphere_directions, unit_vectors
from sonosift.acoustics.layout import Layout
from sonosift.acoustics.levels import fractional_bands
from sonosift.report.bands import band_weights, heard_spectrum
from sonosift.report.beams import steer
from sonosift.report.chart import chart_of
from sonosift.report.figures import save_figure
from sonosift.report.photo import Photo, read_photo
from sonosift.report.raster import spots
from sonosift.report.viewpoints import choose_views

PHOTO = Photo(np.zeros((3, 4, 3), np.uint8), 70)
RING = unit_vectors(np.arange(0, 360, 60), 0) * 0.05
SPHERE = sphere_directions(20, np.ones(3)) * 0.05
UPRIGHT = MICS[:, [0, 2, 1]]


def texts(figure):
    return [text.get_text() for holder in (figure, *figure.axes) for text in holder.texts]


@pytest.mark.parametrize("place", [(0.4, 0.3, 1), (-0.4, 0.3, 1), (0.3, -0.2, 1)])
def test_a_source_lies_in_its_corner_of_the_photo(tmp_path, place):
    write_photo(photo := tmp_path / "rig.png")
    figure = planted_scene([(place, 1e-4)]).plot(photo=photo, field_of_view=FIELD_OF_VIEW)
    save_figure(figure, tmp_path / "photo.png")
    with Image.open(tmp_path / "photo.png") as image:
        assert hottest_in_photo(image) == pytest.approx(in_photo(*place), abs=0.01)


@pytest.mark.parametrize(
    ("mics", "region", "ahead", "left", "up"),
    [
        (MICS, PLANE, (0, 0, 1), (1, 0, 0), (0, 1, 0)),
        (MICS, ss.Region(x=(-1, 0), y=(-1, 1), z=-1), (0, 0, -1), (-1, 0, 0), (0, 1, 0)),
        (MICS, ss.Region(x=(-1, 1), y=(-1, 1), z=(0.5, 2)), (0, 0, 1), (1, 0, 0), (0, 1, 0)),
        (UPRIGHT, ss.Region(x=(-1, 1), y=1, z=(-1, 1)), (0, 1, 0), (-1, 0, 0), (0, 0, 1)),
        (UPRIGHT, ss.Region(x=(-1, 1), y=-1, z=(-1, 1)), (0, -1, 0), (1, 0, 0), (0, 0, 1)),
        (MICS, ss.Directions(), (0, 0, 1), (1, 0, 0), (0, 1, 0)),
        (UPRIGHT, ss.Directions(), (0, 1, 0), (-1, 0, 0), (0, 0, 1)),
        (SPHERE, ss.Directions(), (1, 0, 0), (0, 1, 0), (0, 0, 1)),
    ],
)
def test_views_from_the_array_are_not_mirrored(mics, region, ahead, left, up):
    places = np.array(ahead) + 0.1 * np.array([(0, 0, 0), left, up])
    coordinates = region.coordinates(places)
    for view in choose_views(region, Layout(mics), coordinates, PHOTO)[:2]:
        middle, leftwards, upwards = view.fractions(coordinates)
        assert leftwards[0] < middle[0] - 0.005 and upwards[1] > middle[1] + 0.005, view.title
        back = region.positions(view.unproject(view.project(coordinates)))
        np.testing.assert_allclose(back, region.positions(coordinates), atol=1e-6)


def test_directions_that_name_no_side_are_on_the_camera_s():
    places, mics = 50 * unit_vectors([5, 130], [65, 70]), MICS / 4
    scene = ss.decompose(
        ss.simulate.free_field(noise(2, 0.5), places, mics, RATE, 30), mics, "directions"
    )
    assert sorted(s.elevation for s in scene.sources) == pytest.approx([65, 70], abs=0.5)


def test_the_projection_suits_the_array():
    def first(mics, *marks):
        return choose_views(ss.Directions(), Layout(mics), np.array(marks, float))[0]

    camera, table = first(MICS / 10, (10, 70), (250, 72)), first(RING, (10, 20), (200, -5))
    assert (camera.title, camera.radius, table.title) == ("From the array", 30, "From above")
    assert np.isfinite(table.project(np.array([(200.0, -5)]))).all()
    behind = first(SPHERE, (180, 0), (20, 0))  # no source lies on the seam
    assert behind.title == "Panorama"
    assert np.abs(behind.fractions(np.array([(180.0, 0), (20, 0)])) - 0.5).max() < 0.46


def test_delay_and_sum_peaks_at_a_lone_source_with_its_level_at_the_array():
    scene = planted_scene([((0.2, 0.1, 1), 1e-4)])
    view, heard = chart_of(scene, None).views[0], heard_spectrum(scene)
    image = steer(scene, view, 200).image(heard)
    peak = view.lattice(*image.shape)[np.unravel_index(image.argmax(), image.shape)]
    assert peak == pytest.approx([0.2, 0.1, 1], abs=0.025)
    assert 10 * np.log10(image.max() / scene.received_power().sum()) == pytest.approx(0, abs=0.5)


def test_rumble_does_not_flood_delay_and_sum():
    frequencies = np.geomspace(50, 4000, 40)
    scene = planted_scene([((0.2, 0.1, 1), 1e-4)], frequencies=frequencies)
    scene.csm[frequencies < 300] *= 1e4
    levels = scene.plot(delay_and_sum=True).axes[0].images[0].get_array()
    assert np.mean(levels > levels.max() - 6) < 0.1


def test_parts_hold_the_whole_map_and_a_spot_peaks_at_its_level():
    line = [((0.2, y, 1), 1e-5) for y in np.linspace(-0.3, 0.3, 40)]
    scene = planted_scene([((-0.3, 0, 1), 1e-3)], line, snapshots=300)
    chart = chart_of(scene, scene.map())
    parts = chart.parts
    assert 1 < len(parts.spectra) < 10 < len(parts.owners)
    rebuilt = parts.shares[:, None] * parts.spectra[parts.owners]
    np.testing.assert_allclose(rebuilt, scene.map().levels.spectra, rtol=1e-6)
    powers = parts.powers(np.ones(len(FREQUENCIES)))
    image = spots(chart.views[0], parts.coordinates, powers, chart.groups)
    assert image.max() == pytest.approx(scene.spectra.sum(), rel=0.02)


def test_a_band_is_weighted_as_the_listed_ones():
    bands = fractional_bands(FREQUENCIES, 50)
    for edges, weights in zip(bands.edges, bands.weights, strict=True):
        np.testing.assert_allclose(band_weights(FREQUENCIES, 50, tuple(edges)), weights, atol=1e-9)


def test_a_band_of_noise_alone_gets_no_map():
    scene = planted_scene([((0.2, 0.1, 1), 1e-4)], snapshots=100)
    scene.sources[0].spectrum[FREQUENCIES > 3000] = 1e-9  # what a fit finds in noise of 1e-6
    empty, full = scene.plot((3500, 4400)), scene.plot((1500, 2500))
    assert not empty.axes[0].images and "No source stands out in this band" in texts(empty)
    assert full.axes[0].images and "1 source, 1.5 kHz to 2.5 kHz" in texts(full)


def test_a_photo_is_turned_as_its_camera_noted(tmp_path):
    stored, notes = Image.new("L", (40, 20)), Image.Exif()
    stored.paste(255, (0, 0, 10, 10))
    notes[0x0112] = 6  # to be turned clockwise
    stored.save(tmp_path / "phone.jpg", exif=notes)
    pixels = read_photo(tmp_path / "phone.jpg", 50).pixels
    assert pixels.shape == (40, 20, 3) and pixels[3, -3, 0] > 200 > pixels[3, 3, 0]
    Image.fromarray(np.full((4, 4), 2**15, np.uint16)).save(tmp_path / "deep.png")
    assert (read_photo(tmp_path / "deep.png", 50).pixels == 128).all()
