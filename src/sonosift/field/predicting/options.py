"""The choices of `reproduce`, which its command lists without loading NumPy."""

METHODS = ("pressure-matching", "wfs", "wfr")
REGULARISATION = 1e-3  # of a loudspeaker's mean power in the zone
