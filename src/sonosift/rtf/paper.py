"""The settings of Koldovský and Gannot's paper, which are the defaults here.

Lengths are in samples at `RATE`, and stand for the same times at any other rate.
"""

RATE = 16000
TAPS, DELAY = 64, 10  # of a relative response, and how many of them come early
LONG_TAPS, LONG_DELAY = 8192, 128  # the same for the long filter that it is cut from
ATOMS, SPARSITY = 512, 8
PERCENT = 30.0  # of the bins that a completion keeps: the errors are lowest from 10 to 30
DELTA = 0.1  # the tolerance on those bins that the paper found robust
