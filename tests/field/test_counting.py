"""Who is there, and where: talkers who take turns around a small array in a room."""

from dataclasses import dataclass

import numpy as np
import pytest
from scipy import signal
from seats import AZIMUTHS, BOARDS, ELEVATION, RANGE, RATE, SEATS, SQUARE, heard, turns

import sonosift as ss
from sonosift.acoustics.geometry import unit_vectors
from sonosift.acoustics.steering import PathSteering, Steering
from sonosift.field.likelihood.bearings import Bearings
from sonosift.field.likelihood.directional import PointModel, Points
from sonosift.field.search.election import clusters, scan_statistic
from sonosift.field.search.settings import DEFAULT
from sonosift.field.search.voting import Voter, Votes


def decompose(samples, board="square", rate=RATE, **options):
    return ss.decompose(ss.Recording(samples, rate), BOARDS[board], **options)


def seated(scene, count, within=5):
    """The sources in the order of the seats, which they must match one to one."""
    found = np.array([source.azimuth for source in scene.sources])
    gaps = abs((AZIMUTHS[:count, None] - found + 180) % 360 - 180)
    assert len(found) == count
    assert gaps.min(axis=1).max() < within
    assert not scene.warnings
    return [scene.sources[n] for n in gaps.argmin(axis=1)]


def level_errors(sources, clips):
    return [s.level_db for s in sources] - 20 * np.log10(clips.std(axis=1) / RANGE / 2e-5)


@pytest.mark.parametrize("board", ["square", "solid"])
def test_five_talkers_on_four_microphones(board):
    clips = turns(3, 3, 3, 3, 3)
    sources = seated(decompose(heard(clips, board), board), 5)
    assert np.abs(level_errors(sources, clips)).max() < 3
    for source in sources:
        assert abs(source.elevation - ELEVATION) < min(12, 3 * source.standard_error[1])


def test_a_quiet_guest_who_says_one_sentence():
    clips = turns(12, 2, 12) * [[1], [0.5], [1]]
    assert np.abs(level_errors(seated(decompose(heard(clips)), 3), clips)).max() < 3


def test_talkers_who_all_speak_at_once():
    voices = ss.simulate.voices()
    clips = np.array([*voices[:, : 8 * RATE], voices[0, 10 * RATE : 18 * RATE]])
    seated(decompose(heard(0.02 * clips)), 3)


@pytest.mark.parametrize("board", ["pair", "line"])
def test_a_line_gives_one_angle_and_no_range(board):
    for source, seat in zip(
        seated(decompose(heard(turns(4, 4), board), board), 2), SEATS, strict=False
    ):
        assert source.position is None
        assert source.elevation == pytest.approx(0, abs=1e-6)
        assert source.standard_error[1] == 0
        error = abs(source.azimuth - (360 - np.degrees(np.arccos(seat[0] / RANGE))))
        assert error / 3 < source.standard_error[0] < 5


@pytest.mark.parametrize("azimuth", [180, 250])
def test_a_line_has_a_sane_error_for_steady_sound_even_from_its_end(azimuth):
    noise = np.random.default_rng(0).standard_normal((1, RATE))
    recording = ss.simulate.free_field(
        noise, 50 * unit_vectors([azimuth], [0]), BOARDS["pair"], RATE, 10
    )
    (source,) = ss.decompose(recording, BOARDS["pair"]).sources
    assert abs(source.azimuth - azimuth) / 4 < source.random_error[0] < 5
    assert source.standard_error[0] < 10  # at the end, 1 % in the speed of sound makes 8°


def test_in_a_given_region_the_error_bars_cover_the_unknown_range():
    region = ss.Region(x=(-2.5, 2.5), y=(-2.5, 2.5), z=(0.2, 0.6))
    scene = decompose(heard(turns(4, 4)), region=region)
    for source, seat in zip(seated(scene, 2), SEATS, strict=False):
        assert np.all(abs(source.position - seat) < 3 * source.standard_error)


def test_a_talker_outside_the_given_directions_is_not_listed():
    scene = decompose(heard(turns(4, 4)), region="azimuth=200:250,elevation=0:60")
    assert [source.azimuth for source in scene.sources] == [pytest.approx(225, abs=5)]
    assert [source.azimuth for source in scene.ambient.outside] == [pytest.approx(300, abs=5)]


@pytest.mark.parametrize("count", [1, 3])
def test_a_given_count_stands(count):
    assert len(decompose(heard(turns(4, 2)), sources=count).sources) == count


@pytest.mark.parametrize("kind", ["fan", "late fan", "beep"])
def test_a_machine_beside_a_talker(kind):
    clips = turns(8, 2)
    samples = clips.shape[1]
    clips[1] = 0.007 * np.random.default_rng(0).standard_normal(samples)
    if kind == "late fan":
        clips[1, : 2 * RATE] = 0
    if kind == "beep":
        clips[1] = 0
        times = np.arange(RATE + RATE // 2) / RATE
        chord = sum(np.sin(2 * np.pi * f * times) for f in (1500, 2300, 3100, 4700))
        clips[1, -len(times) :] = 0.03 * chord * np.hanning(len(times))
    sources = seated(decompose(heard(clips)), 2, within=12)
    assert np.abs(level_errors(sources, clips)).max() < 4


def test_a_fan_is_not_taken_for_hum_where_most_bins_hold_only_hiss():
    clips = turns(8, 0)
    clips[1] = 0.007 * np.random.default_rng(0).standard_normal(clips.shape[1])
    samples = ss.simulate.with_noise(signal.resample_poly(heard(clips), 3, 1, axis=1), 30)
    seated(decompose(samples, rate=3 * RATE), 2, within=12)


@pytest.mark.parametrize("board", ["square", "solid", "line"])
@pytest.mark.parametrize("kind", ["hum", "hiss"])
def test_what_all_channels_share_is_neither_source_nor_level(board, kind):
    samples = heard(turns(8), board)
    times = np.arange(samples.shape[1]) / RATE
    shared = 3 * sum(np.sin(2 * np.pi * 50 * k * times + k * k) / k for k in range(1, 10))
    if kind == "hiss":
        shared = 0.15 * signal.lfilter(
            [1], [1, -0.9], np.random.default_rng(0).standard_normal(len(times))
        )
    (clean,) = decompose(samples, board).sources
    (source,) = seated(decompose(samples + samples.std() * shared, board), 1)
    assert source.level_db == pytest.approx(clean.level_db, abs=1.5)


@pytest.mark.parametrize("up, down", [(441, 160), (3, 1), (1, 2)])
def test_other_rates_and_empty_bands(up, down):
    samples = signal.resample_poly(heard(turns(3, 3, 3)), up, down, axis=1)
    seated(decompose(samples, rate=RATE * up // down), 3)


@pytest.mark.parametrize("gain", [1e-9, 3e4])
def test_digital_silence_and_any_scale(gain):
    samples = np.pad(heard(turns(3, 3)), ((0, 0), (10 * RATE, RATE)))
    seated(decompose(gain * samples), 2)


def test_any_steering_will_do():
    @dataclass(frozen=True, eq=False)
    class Sampled(Steering):
        def vectors(self, positions, frequencies, dtype=np.complex128):
            return self.at(self.mics, positions, frequencies, dtype)

    seated(ss.decompose(ss.Recording(heard(turns(3, 3, 3)), RATE), Sampled(SQUARE)), 3)


def test_votes_on_a_window_point_at_its_talker():
    voter = Voter(PathSteering(SQUARE), RATE, (0, np.inf), DEFAULT.voting)
    window = heard(turns(3))[:, int(0.2 * RATE) : RATE]
    votes = voter.cast(voter.onsets(voter.spectra(window)), start=0.2)
    gaps = np.linalg.norm(votes.bearings - Bearings(voter.steering).of(SEATS[:1]), axis=1)
    assert np.average(gaps, weights=votes.weights) < 0.15
    assert 0.3 < np.average(votes.times, weights=votes.weights) < 1


@pytest.mark.parametrize("shared", [0, 3])
def test_steady_noise_gets_hardly_a_vote(shared):
    rng = np.random.default_rng(0)
    samples = rng.standard_normal((4, 20 * RATE)) + shared * rng.standard_normal(20 * RATE)
    voter = Voter(PathSteering(SQUARE), RATE, (0, np.inf), DEFAULT.voting)
    spectra = voter.spectra(samples)
    assert voter.cast(voter.onsets(spectra, voter.background(spectra))).weights.sum() < 1


@pytest.mark.parametrize("is_a_run, sources", [(True, 2), (False, 1)])
def test_votes_elsewhere_are_a_source_only_if_they_come_together(is_a_run, sources):
    bearings = np.tile([1.0, 0, 0], (1000, 1))
    bearings[np.arange(20) * (1 if is_a_run else 50)] = 0, 1, 0
    votes = Votes(0.1 * np.arange(1000), bearings, np.ones(1000), np.ones(1000), np.zeros(1000))
    found = clusters(votes, 1, DEFAULT.election)
    assert sum(cluster.statistic > DEFAULT.election.threshold for cluster in found) == sources


def test_a_guest_stands_out_of_an_hour_of_strays():
    rng, count = np.random.default_rng(0), 50_000
    bearings = [1, 0, 0] + 0.04 * rng.standard_normal((count, 3))
    echoes = unit_vectors(np.arange(60, 300, 20), np.zeros(12))
    is_stray = rng.uniform(size=count) < 0.1
    bearings[is_stray] = rng.choice(echoes, is_stray.sum())
    bearings[30_000:30_020] = guest = 0, 0, 1
    votes = Votes(
        0.07 * np.arange(count), bearings, np.ones(count), np.ones(count), np.zeros(count)
    )
    found = clusters(votes, 1, DEFAULT.election)
    sources = [c.bearing for c in found if c.statistic > DEFAULT.election.threshold]
    np.testing.assert_allclose(sources, [(1, 0, 0), guest], atol=0.01)


@pytest.mark.parametrize("degrees, sources", [(11, 1), (20, 2)])
def test_a_head_that_moves_stays_one_source_but_a_neighbour_is_another(degrees, sources):
    bearings = unit_vectors(np.repeat([0, degrees], 200), np.zeros(400))
    votes = Votes(0.1 * np.arange(400), bearings, np.ones(400), np.ones(400), np.zeros(400))
    found = clusters(votes, 1, DEFAULT.election)
    assert sum(cluster.statistic > DEFAULT.election.threshold for cluster in found) == sources


def test_scan_statistic_is_the_best_runs_poisson_ratio():
    counts, expected = np.array([0, 0, 4, 5, 0, 0.0]), np.full(6, 0.5)
    assert scan_statistic(counts, expected) == pytest.approx(9 * np.log(9) - 9 + 1)


def test_point_ratios_are_those_of_angular_gaussians():
    rng = np.random.default_rng(0)
    model = PointModel(PathSteering(SQUARE).plane_waves(), np.array([900.0, 4000.0]), 0.05, 0.8)
    vectors = rng.standard_normal((5, 8)).view(complex)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    points = Points(vectors, np.array([0, 1, 1, 0, 1]), np.array([2, 2, 5, 7, 7]))
    directions = SEATS / RANGE
    ratios = model.ratios(points, directions)
    for vector, f, row in zip(vectors, points.bins, ratios, strict=True):
        for a, ratio in zip(model.vectors(directions)[f].T, row, strict=True):
            shape = np.eye(4) + 4 * np.outer(a, a.conj())
            form = (vector.conj() @ np.linalg.solve(shape, vector)).real
            assert ratio == pytest.approx(-np.linalg.slogdet(shape)[1] - 4 * np.log(form))
    frames, sums = model.frame_ratios(points, model.table(directions))
    assert frames.tolist() == [2, 5, 7]
    np.testing.assert_allclose(sums, np.add.reduceat(ratios, [0, 2, 3]), atol=1e-4)


@pytest.mark.parametrize("board, heard_axes", [("solid", 3), ("square", 2), ("line", 1)])
def test_bearings_are_the_direction_cosines_that_an_array_hears(board, heard_axes):
    bearings = Bearings(PathSteering(BOARDS[board])).of(SEATS)
    cosines = SEATS[:, :heard_axes] / RANGE
    gaps = [np.linalg.norm(points[:, None] - points, axis=2) for points in (bearings, cosines)]
    np.testing.assert_allclose(*gaps, atol=0.03)
