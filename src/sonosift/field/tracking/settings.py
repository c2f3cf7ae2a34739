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
    least_pace: float = 1 / 60  # of a walker's: even a seated talker shifts
    known_pace: int = 3  # detections; fewer do not show whether a source moves
    # The deviation of the weights of a path's local line: for its positions, and to look ahead.
    smoothing: float = 1.3
    rough_smoothing: float = 3.0
    forecast: float = 3.0


@dataclass(frozen=True)
class Audio:
    """How the tracks' audio is separated."""

    frame_over_delay: float = 12.0  # then a frame's taper changes a delayed signal by under -30 dB
    loading: float = 0.01  # keeps the filters of two close tracks from amplifying noise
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
    audio: Audio = field(default_factory=Audio)


TRACKING = TrackSettings()
