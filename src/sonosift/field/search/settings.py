"""Every threshold of the search, with what it protects against. None has a unit of length or time.

A distance is given over the range from the array, which makes it about an angle in radians.
Detection statistics are in nats.
"""

from dataclasses import dataclass, field

from sonosift.field.likelihood.ambient import AmbientTests
from sonosift.limits import MAX_SOURCES


@dataclass(frozen=True)
class Refinement:
    """At most `steps` of Fisher scoring, until the phases move by less than `tolerance` radians."""

    steps: int
    tolerance: float


@dataclass(frozen=True)
class Effort:
    """How much work a search may take. It follows the data's size, so short clips stay quick."""

    # The loudest bins are searched. Their number follows the snapshots, within these bounds, and
    # within a budget of bins times microphones squared.
    search_bins: tuple[int, int] = (40, 192)
    search_bins_a_snapshot: float = 3.0
    search_values: int = 2**20
    # More bins then settle the result, within a larger budget. With few snapshots the quiet ones
    # tell little, so their number follows the square of the snapshots.
    final_bins_a_squared_snapshot: float = 1.0
    final_values: int = 2**21
    grid_points: tuple[int, int] = (1500, 40_000)
    grid_points_a_snapshot: float = 150.0
    grid_phase_step: float = 1.5  # radians between points at the top frequency: inside a main lobe
    coarse_grid_bins: int = 64  # fewer have no low bins to start from, so need the finest grid
    rounds: int = 2 * MAX_SOURCES  # a bound, should emitters keep replacing each other
    most_sources: int = MAX_SOURCES
    crowd: int = 24  # sources after which a first search asks whether they are samples of a patch
    gain_rounds: int = 3  # corrections of the microphones' gains; each leaves a fraction
    # Each stage of settling is followed by a better ambient field, which sharpens the next.
    settling: tuple[Refinement, ...] = (Refinement(3, 0.2), Refinement(6, 0.05))
    merging: Refinement = Refinement(3, 0.01)  # a rough fit would leave a residual to split off
    final: Refinement = Refinement(5, 0.005)
    # Of the powers, for the spectra; one more for every three emitters, which share the low bins.
    final_sweeps: int = 3
    # An array sees a narrow part of a multipole's pattern, so its weights settle slowly.
    final_with_multipoles: Refinement = Refinement(20, 0.0003)


@dataclass(frozen=True)
class Proposal:
    """Which candidates are worth fitting."""

    peaks: int = 8  # looked at in each round: a side lobe may be higher than a weak source
    peak_distance: float = 2.0  # grid spacings, within which two peaks are one
    at_once: int = 4  # added in one round: more would share one source before they settle
    side_lobe: float = 0.25  # of the best peak's statistic: a weaker one may be its side lobe
    promise: float = 0.3  # of the threshold: a grid point scores less than its refined source
    # Until it is in the model, a source swells the residual that it is judged against. That
    # matters most for the first source, and in a narrow band.
    first_promise: float = 0.075
    look_ahead: int = 4  # emitters tried together where sources hide each other
    outside_reach: float = 3.0  # times the span of array and region; farther ones are drawn out
    crowd: int = 20  # emitters: each round refits them all, so among more it must add more

    def haste(self, emitters: int) -> int:
        """The factor on `peaks` and `at_once`."""
        return 1 + emitters // self.crowd


@dataclass(frozen=True)
class Tones:
    """Which bins hold a tone that is not explained yet, and how its wavefronts are sought."""

    around: int = 6  # searched bins on each side, whose median is the tone's background
    prominence: float = 4.0  # times that background: a voice's harmonics blur to less
    plain: float = 0.6  # spread: one wavefront fills such a bin, though its sound is no tone
    only_sound: float = 0.2  # of an emitter's sound: if the tone is so much, it may be a side lobe
    misfit: float = 1.5  # times what chance leaves: a hum in the cables has no wavefront
    ranges: tuple[float, float] = (0.5, 50.0)  # apertures: nearer, the grid would grow without end
    phase_step: float = 1.3  # radians between points, if affordable: few microphones need so little
    grid_values: int = 2**23  # points times microphones
    # Out of doors, so small a share in the best wavefront shows that the grid was too coarse. It is
    # then tried with so many times the points.
    missed: tuple[float, int] = (0.3, 4)
    tries: int = 2**15  # points that are refined, times microphones: few have high side lobes
    wavefronts: int = 8  # of one tone: a source with its images in a corner
    chance: float = 6.0  # nats beyond the best side lobe; reverberation fits somewhere too
    whole: float = 0.97  # of the tone: what a wavefront leaves beyond this is the model's error
    in_region: float = 0.8  # of the best share anywhere: a free range always fits a little better
    attempts: int = 2  # at one bin: the second finds what the first one's wavefronts hid
    most_failures: int = 4  # in a live room no tone has a plain wavefront, and each costs a grid
    fewest_modes: float = 4.0  # of a diffuse field, at all a source's tones: fewer mimic a source
    minor: float = 0.01  # of its highest: a lower tone adds little to what places it


@dataclass(frozen=True)
class UnknownWalls:
    """Which emitters are mirror images of others, whatever the lag between their signals."""

    coherence: float = 0.4  # squared: an echo that is a quarter of a frame late keeps so much
    chance: float = 4.0  # over the snapshots: independent signals stay under it
    reflected: tuple[float, float] = (0.03, 1.4)  # of the power at 1 m; a hard wall measures over 1
    near: float = 0.06  # between an image and where a wall puts it: a hum's range is vague
    # A wall that only one signal shows could be a second loudspeaker. It must be so many apertures
    # from the array's centre, and so far over the source's range: more if it loses nothing.
    clearance: float = 0.75
    aside: tuple[float, float] = (0.2, 0.45)
    lossless: float = 0.93
    rounds: int = 3  # each adds one order of images


@dataclass(frozen=True)
class Acceptance:
    """Which emitters stay, and when the search ends."""

    threshold: float = 25.0  # a search over a million positions and bands reaches 16 by chance
    outside_threshold: float = 50.0  # beyond the region lies far more room for chance
    outside_share: float = 0.15  # of the best statistic: weaker sound makes no ghosts inside
    outside_rounds: int = 2  # a room has no end of echoes out there
    fruitless_rounds: int = 2  # that find only echoes, for the same reason
    most_copies: int = 10  # emitters that are no sources: each costs time
    misfit: float = 1.5  # times what chance leaves: a smaller residual hides nothing outside
    narrow_misfit: float = 0.75  # the same for sources that hide each other in a narrow band
    narrow_band: int = 24  # bins: fewer neither show a delay nor tell side lobes from sources
    one_beam: float = 0.35  # overlap from which two emitters make each other look needless
    split: float = 0.85  # overlap from which they may be sharing one source
    gain_error: float = 0.04  # rms: smaller errors of gain hide nothing
    largest_gain: float = 4.0  # as a factor, in one round: more is a faulty microphone
    mics_an_emitter: int = 4  # with fewer, gains could mimic the emitters


@dataclass(frozen=True)
class AmbientField(AmbientTests):
    """When the ambient field is more than white noise. Sizes are in standard deviations."""

    diffuse: float = 1.2  # without a diffuse field, chance gives 0.4
    outlier: float = 4.0  # chance would single out one microphone of many, and let it hide a source
    bins: int = 32  # a microphone's noise keeps its ratio to the others' over about so many
    deviation: tuple[float, float] = (0.1, 0.45)  # misfit moves the log noise more than chance


@dataclass(frozen=True)
class Reflections:
    """Which emitters only repeat another. Coherences are those of their signals, at one lag."""

    chance: float = 4.5  # standard deviations that the best of a thousand lags stays under
    company: float = 0.3  # the original's clarity in the copy's bins: chance gives less
    copy: float = 0.28  # coherence; a talker's reverberation leaks less into another's beam
    close_copy: float = 0.55  # the same for a copy that is not late, where direct sound leaks too
    as_loud: float = 0.8  # of the original at 1 m: out of doors, so loud a copy is a loudspeaker
    loudest_echo: float = 4.0  # times the original: floor and ceiling add up in a line array
    faint: float = 0.1  # of the original's power: a weaker copy that is not late is directivity
    trace: float = 0.025  # of another's power: if it resembles that one, its model's error
    loud: float = 0.2  # of the loudest power: from it on, an emitter may explain fainter ones
    same: float = 0.98  # overlap at which two steering vectors cannot be told apart
    # Short frames blur one source into two, this near and this alike.
    touching: float = 0.03
    touching_overlap: float = 0.7
    # A real source has a size, and its apparent range shifts with frequency. In a room, a second
    # emitter is part of it if it is this near and overlaps so far, or nearly coincides.
    source_size: float = 0.1
    size_overlap: float = 0.25
    same_in_rooms: float = 0.85
    # A far wall's echo is blurred and barely stands out: its coherence, its share of the statistic.
    blurred_copy: float = 0.12
    blurred_share: float = 0.035
    # In a known room, a source and its images fit almost as well half a wavelength further off.
    # So many wavelengths are tried along the line of sight and each free axis, in so many steps.
    ambiguous_range: float = 1.3
    ambiguous_steps: int = 64
    one_sight: float = 0.06  # between the directions of emitters that may be one at wrong ranges


@dataclass(frozen=True)
class Faint:
    """When the emitters' signals are taken out, to search under them."""

    filled: float = (
        0.05  # of a bin's power is left as noise: with more, the search saw to its floor
    )
    sample: int = 8  # of those bins get a first look, since the whole costs a second search
    misfit: float = 1.2  # times what chance leaves: the remainder is more than noise
    beside: float = 1e-5  # of a source's power: less, right beside it, is its window's trace
    deepest: float = 3e-6  # and so may this be, anywhere
    apart: float = 0.25  # of its sound is unlike the traces, whose chance sums look like a source
    threshold: float = 150.0  # a voice, loud in few frames, leaves traces that reach a third of it
    most_removed: float = 0.4  # of the snapshots, or the microphones: each signal takes one along


@dataclass(frozen=True)
class Pooling:
    """Which emitters of a long recording's segments are one, and which count."""

    near: float = 0.03  # two sightings within this distance are one
    errors: float = 4.0  # and so are two within so many standard errors more
    farthest: float = 0.15  # but no more: a vague sighting would swallow its neighbours
    clear: float = 50.0  # many segments give chance many tries, so one must be beyond doubt
    clear_share_in_rooms: float = 0.03  # of a segment's sound: less may be reverberation
    brief: float = 0.5  # of its best statistic: if the whole has less, others would drag it off


@dataclass(frozen=True)
class Voting:
    """Which points are onsets, and how a frame of them votes. Widths are between bearings."""

    # Beyond these, the wavefronts of talkers are not plane, the grid grows costly, and the beams
    # keep sources apart even in the average over time.
    widest: float = 12.0  # wavelengths across the array, at the top of the band of speech
    most_mics: int = 32  # a directional array with more votes with so many of them
    sharp_mics: int = 9  # from so many on, a single point of time and frequency tells its direction
    # Without a room, so large a share of a source's clearest onsets is so nearly its wave alone.
    pure: tuple[float, float] = (0.5, 0.9)
    rise: float = 3.0  # times the bin's recent power: a smaller rise may be reverberation's own
    chance: float = 1e-5  # that steady sound passes as an onset, and so votes for a ghost
    leakage: float = 1e-7  # of a frame's loudest bin: below, an empty band holds that one's phases
    loading: float = 0.05  # white noise: whitening must not blow up errors of gain and position
    dominance: float = 0.8  # of the direct sound at an onset; more would let one point decide
    prior_odds: float = 3.0  # nats against a frame's having a source at all
    vote_width: float = 0.12  # a vote counts by the probability that lies this near it
    grid_spacing: float = 0.07  # a vote is a mean over grid points, so it is finer than this
    grid_phase_step: float = 0.8  # radians at the top frequency: a larger array needs more points
    grid_points: int = 3000


@dataclass(frozen=True)
class Election:
    """Which clusters of votes are sources. Widths are between bearings."""

    width: float = 0.08  # of a source's votes in a live room
    reach: float = 0.16  # from its centre: nearer votes are its own
    sway: float = 0.22  # a seated talker's head moves so far, and a neighbour sits further off
    stray_share: float = 0.03  # of all votes: a wall's echo draws fewer to any one place
    # Near a source, its floor and ceiling draw so large a share more, falling off over this width.
    halo_share: float = 0.5
    halo_width: float = 0.2
    threshold: float = 2.0  # past the log of the number of votes, each of which is a try of chance
    most_failures: int = 5  # clusters of strays may be fuller than a source's, but not many


@dataclass(frozen=True)
class Intermittence:
    """How elected sources are placed and measured, and which steady ones join them."""

    placing_votes: int = 40  # the clearest; more add time, and more of the echoes
    tried_ranges: tuple[float, float, int] = (0.7, 100.0, 24)  # apertures, from and to; how many
    nearer: float = 0.7  # of what the farthest leaves: a real body's own errors favour some range
    echo_offset: float = 0.2  # between the bearings of a source and its nearest echoes
    mic_error: float = 0.025  # of the array's size: a real microphone's place and phase err so much
    ambient_rounds: int = 3  # from white noise to a room's diffuse field
    faint_diffuse: float = 0.03  # of all the sound: the driest room leaves more
    pause_shares: tuple[float, float] = (0.08, 0.25)  # of the time: the deepest pauses, and all
    steadiness: float = 0.5  # of its power, left in the deepest pauses; reverberation keeps less
    shared: float = 0.95  # of an emitter's excess in dB: if hum has so much, it is taken for hum
    # Of the loudest source's power. Any room has ventilation below the first, and between turns
    # the soft ends of words and their reverberation stay below the second.
    faintest_steady: float = 0.01
    faintest_unvoted: float = 0.1
    # Between bearings: a nearer one is a known source's own sound, shifted by its echoes. Between
    # turns that sound is mostly reverberation, which shifts it further.
    steady_gap: float = 0.25
    unvoted_gap: float = 0.5


@dataclass(frozen=True)
class Lookalikes:
    """How a source is placed among directions with its delays, as before a head and behind it."""

    # In each round so many places are followed, each by `tries` moves of about so many radians.
    rounds: tuple[tuple[int, float], ...] = (
        (64, 0.03),
        (48, 0.012),
        (32, 0.005),
        (16, 0.01),
        (8, 0.003),
    )
    tries: int = 8
    steep: float = 0.2  # of the likelihood, against a place overhead: of two alike, the level wins


@dataclass(frozen=True)
class Listing:
    """What the user is told."""

    # A source on the region's edge may be fitted just outside. It counts as inside if its vector
    # is this coherent with that of the nearest point, and it is this near.
    edge_coherence: float = 0.8
    edge_distance: float = 0.1
    # Of the loudest source's power: a fainter one outside the region is not worth a warning. In
    # a room it is likely an echo.
    strong_outside: float = 0.1
    strong_outside_in_rooms: float = 1.0
    vague_range: float = 0.1  # a larger standard error leaves the range open
    known_range: float = 0.33  # with a larger one, a position is worse than a direction
    # Echoes shift a small array's averaged phases by so many radians in a wholly diffuse field,
    # and its bearings by so much at most.
    echo_phase: float = 0.3
    largest_echo_shift: float = 0.15


@dataclass(frozen=True)
class Settings:
    """All of the search's policy."""

    effort: Effort = field(default_factory=Effort)
    proposal: Proposal = field(default_factory=Proposal)
    tones: Tones = field(default_factory=Tones)
    walls: UnknownWalls = field(default_factory=UnknownWalls)
    acceptance: Acceptance = field(default_factory=Acceptance)
    reflections: Reflections = field(default_factory=Reflections)
    faint: Faint = field(default_factory=Faint)
    pooling: Pooling = field(default_factory=Pooling)
    voting: Voting = field(default_factory=Voting)
    election: Election = field(default_factory=Election)
    intermittence: Intermittence = field(default_factory=Intermittence)
    lookalikes: Lookalikes = field(default_factory=Lookalikes)
    listing: Listing = field(default_factory=Listing)
    ambient: AmbientField = field(default_factory=AmbientField)


DEFAULT = Settings()
