"""The names of the paper's grid methods, which the commands list without loading NumPy."""

GRID_METHODS = ("g-sbl", "m-sbl", "g-focuss", "m-focuss")
SOLVERS = (*GRID_METHODS, "paper")
