"""What sonosift assumes of speech and of talkers, in seconds and hertz.

These are the only absolute times and frequencies of the methods. Counts of frames and bins follow
from them, the frame and the rate.
"""

FRAME = 0.064  # s: resolves a voice's harmonics, and holds a room's first echoes
SYLLABLE = 0.128  # s, within which speech counts as stationary
SHORTEST_STAY = 0.768  # s in one place: fewer syllables do not tell that a talker has moved
SHORTEST_PAUSE = 0.5  # s: a shorter silence is part of the talk
PHRASE = 2.0  # s: enough syllables to judge where a voice comes from
SENTENCE = 3.0  # s: holds both speech and a pause
NOISE_MEMORY = 8.0  # s, over which the noise around a talker counts as unchanged
SHORTEST_SAMPLE = 0.1  # s of noise, or in a block: less does not hold one frame and its neighbour
PAUSE_SHARE = 0.15  # of the time: even fluent speech rests so much

PITCH = 130.0  # Hz between the harmonics of a low voice
HIGHEST_FREQUENCY = 8000.0  # Hz: speech has little to tell above it
VOICE_BAND = (200.0, 7000.0)  # Hz, across which a small array tells whose voice it is
COMODULATION_BAND = 2000.0  # Hz, across which a voice starts and stops together

ONSET_FRAME = 0.016  # s: short enough to end before most of an onset's echoes arrive
ONSET_BAND = (300.0, 7500.0)  # Hz: below it lie hum and rumble, and small arrays tell nothing
PRECEDENCE = 0.05  # s after an onset, within which its strong echoes come

TURN = 12.0  # s: a stretch in which a few seconds of one voice still stand out
ROUND = 64.0  # s, in which several people have their turns, and each stays in their seat
REVERBERATION = 0.512  # s, within which an ordinary room's response has died away
SHORTEST_EXCERPT = 1.0  # s of speech from which a room's filters can be learned
STRONGEST_BAND = (500.0, 3000.0)  # Hz, where voices are loud and beams already narrow
REVERBERANT_UP_TO = 2000.0  # Hz: above it, beams alone keep talkers in a room apart
TALKING_DISTANCE = 0.0044  # s that sound takes from a talker to the array, as a rule: 1.5 m

TRACKING_WINDOW = 0.3  # s: a walker moves by less than a head's width
WALKING_PACE = 0.6  # radians a second, as seen from the array: 1.2 m/s at 2 m
LONGEST_PAUSE = 2.0  # s, for which a silent talker is taken to walk on
WORD_MARGIN = 1.0  # s around a talker's loud syllables, which holds the soft ones

AUDIO_RATES = (8000.0, 192000.0)  # Hz: from a telephone's to a studio's


def time_scale(rate: float) -> float:
    """The factor on the times above, and divisor of the frequencies, for a recording at `rate`.

    It is 1 at audio rates. Infrasound and ultrasound are treated as if they were played back at
    the nearest of those.
    """
    return min(max(rate, AUDIO_RATES[0]), AUDIO_RATES[1]) / rate
