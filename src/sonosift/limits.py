"""Sizes past which input is refused at once, before anything is allocated."""

MAX_CHANNELS = 1024
MAX_GRID_POINTS = 2_000_000
MAX_ARRAY_BYTES = 8 * 2**30  # for one array that has to be held whole
MAX_SOURCES = 128  # point sources in one scene, with their echoes
MAX_TABLE_BYTES = 32 * 2**20  # for a file of positions or factors
MAX_TRACKS = 256
RATES = (10, 1e7)  # Hz: what may be typed, and what a file is believed
