"""Sources in a region that moves, fitted in time: `x_m(t) = Σ_k a_mk(t) s_k(τ_mk(t)) + rest`.

`τ_mk(t)` is when source `k` made what microphone `m` hears at `t`. A fixed source is one more
term, whose `τ` has no Doppler shift.
"""
