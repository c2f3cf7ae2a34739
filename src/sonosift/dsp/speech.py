"""What sonosift assumes of speech and of talkers, in seconds and hertz.

These are the only absolute times and frequencies of the methods. Counts of frames and bins follow
from them, the frame and the rate.
"""

FRAME = 0.064  # s: resolves a voice's harmonics, and holds a room's first echoes
SYLLABLE = 0.128  # s, within which speech counts as stationary
SHORTEST_STAY = 0.768  # s in one place: fewer syllables do not tell that a talker has moved
PHRASE = 2.0  # s: enough syllables to judge where a voice comes from
SENTENCE = 3.0  # s: holds both speech and a pause
NOISE_MEMORY = 8.0  # s, over which the noise around a talker counts as unchanged
SHORTEST_SAMPLE = 0.1  # s of noise, or in a block: less does not hold one frame and its neighbour
PAUSE_SHARE = 0.15  # of the time: even fluent speech rests so much

PITCH = 130.0  # Hz between the harmonics of a low voice
HIGHEST_FREQUENCY = 8000.0  # Hz: speech has little to tell above it
COMODULATION_BAND = 2000.0  # Hz, across which a voice starts and stops together
