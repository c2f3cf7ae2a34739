"""From a problem whose region moves to its sound field."""

from dataclasses import replace

import numpy as np

from sonosift.acoustics.levels import decibels
from sonosift.acoustics.region import Region
from sonosift.errors import InputError, Limitation
from sonosift.field.model import Ambient, SoundField
from sonosift.field.moving.adjusting import Adjustments
from sonosift.field.moving.blocks import Block, telling_blocks
from sonosift.field.moving.fit import Emitter, Fit
from sonosift.field.moving.listening import Heard, Listener
from sonosift.field.moving.noticing import describe_motion, noticed_spin
from sonosift.field.moving.placing import Placer
from sonosift.field.moving.scoring import standard_errors
from sonosift.field.moving.search import THRESHOLD, Search
from sonosift.field.problem import Problem
from sonosift.field.source import Source
from sonosift.parallel import own_threads

ON_EDGE = 3.0  # standard errors beyond the region, within which a source is listed on its edge
UNRESOLVED = 0.15  # of a source's sound, from which its level may be half a decibel off
STRONG = 0.1  # of the loudest source at the array: an emitter that is worth a word
BETTER, FAR_BETTER = 1.2, 2.0  # times, by which a rival wins: one that was noticed, and a guess


@own_threads()
def solve_moving(problem: Problem, speed_error: float, position_error: float) -> SoundField:
    """The errors are those that the error bars allow for: relative, and in metres."""
    assert problem.moving
    listener = Listener(problem.measurement, problem.steering, problem.moving.motion)
    blocks = telling_blocks(listener.cutting)
    search, wanted = _searched(problem, listener, blocks, True), problem.options.sources
    if search.may_hold_alike_blades():
        moving = _searched(problem, listener, blocks, False)
        search = moving if FAR_BETTER * moving.leftover() < search.leftover() else search
    fit = search.fit
    heard = _heard(search, listener, keep_all=wanted is not None)

    sources = {}
    for k, emitter in enumerate(fit.emitters):
        random, error = standard_errors(fit, emitter, search.band, speed_error, position_error)
        sources[emitter] = Source(
            place=emitter.place,
            standard_error=error,
            random_error=random,
            spectrum=heard.spectra[k, search.band],
            orders=heard.orders[k] if emitter.moves and heard.orders.size else None,
            activity=heard.activity[k],
        )
    return _described(problem, search, sources, heard)


def _searched(
    problem: Problem, listener: Listener, blocks: list[Block], seeks_fixed: bool
) -> Search:
    assert problem.moving and isinstance(problem.region, Region)
    fit = Fit(blocks, problem.steering, listener.rate, listener.motion, listener.bins)
    duration, centre = listener.cutting.recording.duration, problem.steering.layout.centre
    placer = Placer(fit, listener.band, Adjustments(problem.moving, duration, centre))
    search, wanted = Search(placer, problem.region, seeks_fixed), problem.options.sources
    if (wanted or 0) > search.capacity:
        raise InputError(
            f"{len(problem.channels)} microphones tell at most {search.capacity} moving sources "
            "apart; give fewer as `sources`"
        )
    search.run(wanted or 0)
    if wanted is None:
        for trace in [emitter for emitter in fit.emitters if search.is_trace(emitter)]:
            fit.remove(trace)
    return search


def _heard(search: Search, listener: Listener, keep_all: bool) -> Heard:
    """Of those emitters that still stand out once the others' leaks are taken from them."""
    fit = search.fit
    while True:
        fit.emitters.sort(key=lambda emitter: -emitter.power[search.band].sum())
        places, move = [e.place for e in fit.emitters], [e.moves for e in fit.emitters]
        heard = replace(
            listener,
            motion=fit.motion,
            places=places,
            move=move,
            background=search.placer.background,
        ).listen({block.start for block in fit.blocks})
        statistics = [
            search.statistic(e, own) for e, own in zip(fit.emitters, heard.powers, strict=True)
        ]
        if keep_all or min(statistics, default=np.inf) > THRESHOLD / 2:
            return heard
        fit.remove(fit.emitters[int(np.argmin(statistics))])
        fit.solve()
        search.settle()


def _described(
    problem: Problem, search: Search, sources: dict[Emitter, Source], heard: Heard
) -> SoundField:
    assert problem.moving
    region, wanted, kind = search.region, problem.options.sources, problem.moving.kind
    received = {emitter: emitter.power[search.band].sum() for emitter in sources}
    listed, outside, fixed = [], [], []
    for emitter, source in sources.items():
        edge = np.where(region.free, emitter.place.clip(region.low, region.high), emitter.place)
        if not emitter.moves:
            fixed.append(emitter)
        elif not problem.region_given:
            listed.append(emitter)
        elif np.all(np.abs(edge - emitter.place) <= ON_EDGE * source.standard_error):
            listed.append(emitter)
            sources[emitter] = replace(source, place=edge)
        else:
            outside.append(emitter)
    if wanted is not None:
        listed, outside = (listed + outside)[:wanted], (listed + outside)[wanted:]
    strong = STRONG * max((received[emitter] for emitter in listed), default=0)
    messages: list[str] = [
        *problem.moving.notes,
        *search.placer.adjustments.note(search.fit.motion),
    ]
    messages += [
        f"a strong source moves outside the region, near {region.label(emitter.place)}; widen the "
        "region to include it"
        for emitter in outside
        if received[emitter] > strong and not region.contains(emitter.place)
        if not search.is_copy(emitter)  # an echo, as from the road
    ]
    messages += [
        Limitation(
            f"a fixed source near {region.label(emitter.place)} "
            f"({decibels(sources[emitter].spectrum.sum(), problem.medium):.0f} dB) is not listed, "
            "and counts in no level"
        )
        for emitter in fixed
        if received[emitter] > strong
    ]
    if not problem.region_given:
        problem = replace(
            problem, region=region.widened(np.reshape([e.place for e in listed], (-1, 3)))
        )
    if search.is_overfull and wanted is None:
        messages.append(
            f"the search stopped at {search.capacity} source(s), the most that it can follow with "
            "this array, and more are heard; their sound may add to the levels"
        )
    messages += _unresolved(problem, [sources[emitter] for emitter in listed], heard.resolved_from)
    noise = heard.noise[:, search.band].T
    ambient = Ambient(
        noise,
        np.zeros(len(noise)),
        outside=tuple(sources[emitter] for emitter in outside),
        fixed=tuple(replace(sources[emitter], medium=problem.medium) for emitter in fixed),
    )
    gains = np.ones(len(problem.channels))
    sound = problem.sound_field([sources[emitter] for emitter in listed], ambient, gains, messages)
    sound = replace(sound, motion=search.fit.motion)
    return replace(sound, warnings=(*_doubts(sound, kind, search), *sound.warnings))


def _unresolved(problem: Problem, sources: list[Source], limit: float) -> list[Limitation]:
    is_low = problem.measurement.frequencies < limit
    if all(s.spectrum[is_low].sum() <= UNRESOLVED * s.spectrum.sum() for s in sources):
        return []
    text = (
        f"under {limit:.0f} Hz the array is too small to tell these sources apart, or from a "
        "diffuse rumble, so that sound is shared out as in the octave above; `band` leaves it out"
    )
    return [Limitation(text)]


def _doubts(sound: SoundField, kind: str, search: Search) -> list[str]:
    """A warning if the sound does not move as was declared by an option of this `kind`."""
    checks = f"`{kind.replace('track', 'trajectory')}`"
    if search.fit.motion.is_rotation:
        checks += ", `hub`, `axis`, the sense of rotation"
    if search.misses_the_motion() or _turns_otherwise(sound, search):
        doubt = "poor fit: the sound does not move as given"
    elif sound.ambient.fixed and not sound.sources:
        doubt = "all the sources found stand still"
    else:
        return []
    if found := describe_motion(sound):
        doubt += f" ({found[0]})"
    return [f"{doubt}; check {checks}, the microphones' positions and the region"]


def _turns_otherwise(sound: SoundField, search: Search) -> bool:
    """At a wrong rate a ring of points takes up the blades' sound, and few microphones cannot
    tell that from many blades. The other sense, or the rate that the sound shows, then can."""
    motion = search.fit.motion
    if not (motion.is_rotation and sound.sources and search.is_scattered()):
        return False
    own = search.focus_of(motion)
    if spin := noticed_spin(sound):
        rate = np.sign(spin.axis @ motion.axis) * spin.rpm / 60
        if search.focus_of(replace(motion, turns=rate * motion.times)) > BETTER * own:
            return True
    return search.focus_of(replace(motion, turns=-motion.turns)) > FAR_BETTER * own
