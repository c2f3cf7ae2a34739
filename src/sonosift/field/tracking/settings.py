"""Every threshold of the tracker, with what it protects against. None has a unit of length or time.

A distance is given over the range from the array, or between bearings: both are about radians.
Evidence is in units of what confirms a track.
"""

from dataclasses import dataclass, field

from sonosift.field.search.settings import Effort, Election, Refinement, Settings


@dataclass(frozen=True)
class WindowFit:
    """Which emitters of one window's fit are sources."""

    # A moving source fits as a few points along its path. So much added noise hides the faintest.
    blur: float = 0.15
    # Of a bin's power, over the square of the distance in bins. What a tone leaks there keeps the
    # tone's phases, and would pass for another source.
    leakage: float = 0.1
    one_source: float = 0.15  # nearer points lie on one source's path
    # A point so near a source, with under this share of its power, may be its blur.
    blur_angle: float = 0.25
    blur_share: float = 0.5
    # In the parts of a cut window that is so many times the path of the fastest, and at least this.
    paths: float = 1.5
    least_apart: float = 0.04
    # A far source's range hardly changes its phases, and settles only in so fine a fit.
    polish: Refinement = field(default_factory=lambda: Refinement(10, 0.003))
    ghost_share: float = 0.1  # of the loudest emitter in such a part: a fainter one may be a ghost
    hits: int = 3  # windows that confirm a track: ghosts come and go
    hits_in_rooms: int = 4  # and so do echoes
    burst: float = 4.0  # times all the last window's power: so sudden a sound is no ghost of it


@dataclass(frozen=True)
class SmallArray:
    """How votes, steady sources and the window's fit add up on a small array."""

    threshold: float = 5.0  # nats in a track's memory; the echoes of a talker gather about 3
    least_votes: float = 0.3  # in a window: fewer would let strays mark a silent seat as sounding
    faint_vote: float = 0.1  # a lighter one does not mark when its source sounds
    searches: int = 3  # that confirm a steady source: two share most of their pauses, and a ghost
    agreement: float = 0.1  # a fit that is further from the clearest votes is biased
    clean_share: float = 0.2  # of recent fits: with more of them biased, none is trusted
    # After so many biased fits, only one window in so many is fitted, which saves time.
    sure_room: int = 6
    room_checks: int = 5
    # A nearer detection is the same source, heard in another way. A fit may trail a quick one.
    same: float = 0.25
    same_as_fitted: float = 0.5


@dataclass(frozen=True)
class Quiet:
    """Which stretches are pauses, and what in them is shared by the channels."""

    margin: float = 0.25  # nats above the floor: steady sound varies so much, and speech far more
    stretches: int = 9  # the latest; more would trail a machine that moves
    fewest: int = 5  # with fewer, a held vowel passes for steady sound
    unevenness: float = 2.0  # times the swing that chance gives steady noise; speech has more
    echo: float = 0.6  # of the sound that no emitter explains: a single echo has less
    mics: int = 8  # that are compared: a few pauses do not settle the covariance of more
    loading: float = 1e-5  # with more, the low notes of any source pass as shared
    shared: float = 0.5  # of a pause's power in a bin; a diffuse field gives less
    tie: float = 0.8  # where a source sounds like a shared signal, chance would pick between them
    # A talker may be on the array's axis. So an emitter can be the shared signal only if this share
    # of it is so coherent with that signal, and at most so many times as strong as the pauses.
    mostly_shared: float = 0.7
    coherence: float = 0.9
    swing: float = 3.0
    seen_shared: float = 0.3  # of it, where the pauses show one: they tell finer than a fit


@dataclass(frozen=True)
class Gating:
    """Which detections belong to a track, and how its path is smoothed. Times are in windows."""

    look_ahead: int = 4  # that confirm a new track, and smooth a path, before it is given out
    memory: int = 12  # detections from which a track's course is taken
    gate: float = 0.14  # a detection further from a track's course is another source's
    rough_gate: float = 0.25  # the same where a room scatters them; a neighbour sits further off
    doubtful_gate: float = 0.08  # for one that may be a blur, which would pull the track off
    widest_gate: float = 0.8
    halo: float = 0.5  # nearer a track, evidence counts less: its floor and ceiling lie there
    dormant: float = 0.4  # of the gate, against a silent track: a passer-by keeps their number
    ranging: float = 3.0  # apertures: further off, a difference of range counts the less
    far_ranging: float = 20.0  # the same for a track's speed, which many detections tell
    least_pace: float = 1 / 60  # of a walker's: even a seated talker shifts
    known_pace: int = 3  # detections; fewer do not show whether a source moves
    # The deviation of the weights of a path's local line: for its positions, and to look ahead.
    smoothing: float = 1.3
    rough_smoothing: float = 3.0
    forecast: float = 3.0


@dataclass(frozen=True)
class Pace:
    """How motion is measured, and how finely a window is cut for it."""

    mics: int = 4  # whose pairs are correlated
    parts: tuple[int, ...] = (1, 2, 4)  # of a window, in which a ridge is taken as straight
    widest_turn: float = 0.8  # of a source within one such part
    most_slopes: int = 64  # a steeper line is found in the shorter parts
    clear: float = 6.5  # standard deviations of a line: the best of all reaches 5 by chance
    over_step: float = 2.0  # standard deviations over the best two level lines
    mirrored: float = 0.4  # of its sum, along its mirror image in the highest level line
    even: float = 0.4  # of its mean, which two thirds of its frames must reach
    pairs: int = 2  # that must show a speed: one may err, and a pair across the course shows none
    # Within one part the phases may change by so many radians, rms over the array. The source's
    # turn stays within these bounds: a wide array's fit copes with the first, as for a walker.
    turns: tuple[float, float] = (0.075, 0.15)
    phase: float = 1.5
    worth_cutting: float = 1.6  # times that turn: parts cost time, and a whole window hears more
    growth: float = 3.0  # of a speed from one window to the next
    far_parts: int = 6  # for a new source far off, which may near fast though it hardly turns
    counts: tuple[int, ...] = (1, 2, 3, 4, 6, 8, 12)  # each has its own grid, so there are few
    most_parts: int = 16
    probes: int = 6  # windows of a recording that tell whether any source comes near
    probe_rounds: int = 3


@dataclass(frozen=True)
class Untracked:
    """Which sound without a track is worth a warning."""

    chance: float = 2.0  # times the coherence that noise has on average
    most_chance: float = 0.8
    coherent: float = 0.25  # of a window's power: with less, it is the microphones' noise
    loud: float = 0.3  # of the stream's mean power
    seconds: float = 1.0  # a briefer sound must be as much louder
    absent: float = (
        0.2  # of the time since it began: a track that rests so much makes no steady tone
    )
    margin: float = 2.5  # windows around a track's detections, which hold its soft sound and echoes


@dataclass(frozen=True)
class Audio:
    """How the tracks' audio is separated."""

    frame_over_delay: float = 12.0  # then a frame's taper changes a delayed signal by under -30 dB
    loading: float = 0.01  # keeps the filters of two close tracks from amplifying noise
    deepest_null: float = 1e-3  # of the rig: its components are known no better between their bins
    mics: int = 8  # in the mixture model: a few seconds do not settle the shapes of more
    context: int = 64  # frames that it learns from; more take time, and trail a walker
    # Windows that it separates at once, to save time. The rest of the look-ahead confirms tracks.
    batch: int = 3


@dataclass(frozen=True)
class TrackSettings:
    """All of the tracker's policy."""

    # A window's search starts from the last one's emitters, so it can be brief.
    search: Settings = field(
        default_factory=lambda: Settings(
            Effort(search_bins=(40, 40), rounds=2, gain_rounds=0, settling=(Refinement(4, 0.15),)),
            election=Election(most_failures=2),
        )
    )
    fit: WindowFit = field(default_factory=WindowFit)
    small: SmallArray = field(default_factory=SmallArray)
    quiet: Quiet = field(default_factory=Quiet)
    gating: Gating = field(default_factory=Gating)
    pace: Pace = field(default_factory=Pace)
    untracked: Untracked = field(default_factory=Untracked)
    audio: Audio = field(default_factory=Audio)


TRACKING = TrackSettings()
