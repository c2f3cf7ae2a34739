"""The default solver's policy: which emitters to try, which to keep, and which are sources.

It is group sparse Bayesian learning over positions that move freely. Proposers offer candidates,
the likelihood fits them, and one test decides whether they stay. Every threshold is in `settings`.
"""
