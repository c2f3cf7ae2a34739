"""Whether a stream is tracked by position or by direction. It keeps one region throughout."""

from dataclasses import replace

import numpy as np

from sonosift.acoustics.region import Directions
from sonosift.acoustics.steering import Steering
from sonosift.dsp import speech
from sonosift.dsp.recording import Recording
from sonosift.field.problem import Problem
from sonosift.field.regions import DEPTH
from sonosift.field.search.finding import find_sources
from sonosift.field.search.ranging import in_likelier_region
from sonosift.field.search.segments import segment_duration
from sonosift.field.search.settings import DEFAULT
from sonosift.field.search.voting import is_small
from sonosift.field.tracking.cutting import Cutter
from sonosift.field.tracking.fitted import FitDetector
from sonosift.field.tracking.settings import TrackSettings


def in_known_region(problem: Problem, size: int, settings: TrackSettings) -> Problem:
    """`problem` over the region that its recording calls for, in windows of `size` samples."""
    if problem.region_given:
        return problem
    if not is_small(problem, DEFAULT.voting):
        problem = in_likelier_region(problem, DEFAULT)
        is_open = not (problem.steering.far_field or problem.options.multipoles)
        is_open &= problem.steering.propagation.is_uniform and not problem.steering.propagation.room
        is_far = is_open and _hears_only_far_sources(problem, size, settings)
        return problem.over(Directions()) if is_far else problem
    if problem.steering.far_field and problem.near_region is None:
        return problem
    opening = problem.measurement.opening(segment_duration(problem.measurement))
    found, findings = find_sources(replace(problem, measurement=opening), DEFAULT)
    return problem.over(found.region if len(findings.fit) else Directions())


def ranging_limit(steering: Steering, frequency: float) -> float:
    """Metres beyond which a wavefront of `frequency` is as good as plane: Fraunhofer's distance."""
    aperture = steering.layout.aperture
    return max(2 * aperture**2 * frequency / steering.speed_of_sound, 2 * DEPTH * aperture)


def _hears_only_far_sources(problem: Problem, size: int, settings: TrackSettings) -> bool:
    """Judged on the loudest windows, since a source is loudest where it comes nearest."""
    recording, steering = problem.measurement.recording, problem.steering
    assert recording
    cutter, has_far = Cutter(problem, size, False, settings.pace), False
    for start in _loudest_starts(recording, size, settings.pace.probes):
        samples = recording.read(start, start + size).astype(np.float32)
        count = cutter.count(cutter.speed(samples))
        part, length = cutter.problem(count), size // count
        window = part.measurement.of(Recording(samples[:, :length], recording.rate))
        detector = FitDetector(part, None, settings)
        for _ in range(settings.pace.probe_rounds):  # a far emitter is drawn out step by step
            found = detector.detect(window, (0, 0), settings.fit.one_source)
        detections = [each for each in found if not each.is_doubtful]
        for each in detections:
            if steering.ranges(each.position[None])[0] < ranging_limit(steering, each.frequency):
                return False
        has_far |= bool(detections)
    return has_far


def _loudest_starts(recording: Recording, size: int, count: int) -> list[int]:
    """The first samples of the loudest window in each of `count` parts, the loudest first."""
    windows = recording.length // size
    at_once = max(
        round(speech.SENTENCE * speech.time_scale(recording.rate) * recording.rate / size), 1
    )
    blocks = recording.select([0]).crop(0, max(windows, 1) * size).blocks(at_once * size)
    if not windows:
        return [0]
    power = np.concatenate([np.diff(block.reshape(-1, size)).var(axis=1) for block in blocks])
    parts = np.array_split(np.arange(windows), min(count, windows))
    loudest = [part[power[part].argmax()] for part in parts]
    return [size * int(window) for window in sorted(loudest, key=lambda n: -power[n])]
