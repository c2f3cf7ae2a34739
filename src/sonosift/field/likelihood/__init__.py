"""The mathematics of the model: what is likely, and how it changes. It decides nothing.

Bin `f` is modelled as `Σ_f = Σ_k γ_fk a_fk a_fkᴴ + diffuse_f Γ_f + diag(noise_f)`, and fitted by
the cost `Σ_f log|Σ_f| + tr(Σ_f⁻¹ R_f)`, the sound field paper's equation 14. Throughout, `R` is
the measured cross-spectral matrix, `Q = Σ⁻¹` the precision, and `N` the ambient part of `Σ`. An
emitter `k` is a source or an echo. The constants here guard the numerics alone.
"""
