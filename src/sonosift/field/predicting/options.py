"""The choices of `predict` and `reproduce`, which their commands list without loading NumPy."""

METHODS = ("pressure-matching", "wfs", "wfr")
REGULARISATION = 1e-3  # of a loudspeaker's mean power in the zone
HIGHEST_ORDER = 15  # of ambisonics: the plane waves of the ambient field resolve no more
