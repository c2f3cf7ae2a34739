"""The sources of a problem: from onsets where those tell more, else from averages over time."""

from sonosift.acoustics.region import Directions
from sonosift.field.likelihood.fit import Fit
from sonosift.field.likelihood.statistics import misfit
from sonosift.field.problem import Problem
from sonosift.field.search.census import take_census
from sonosift.field.search.locator import Findings
from sonosift.field.search.ranging import in_likelier_region
from sonosift.field.search.segments import locate_in_segments
from sonosift.field.search.settings import Settings
from sonosift.field.search.uncertainty import has_known_ranges, with_true_errors
from sonosift.field.search.voting import is_small


def find_sources(
    problem: Problem, settings: Settings, paused: Fit | None = None
) -> tuple[Problem, Findings]:
    """`problem` with the region that the sources are in, and the findings.

    Given the fit at which a search of it `paused`, that search goes on.
    """
    if paused is not None:
        findings = locate_in_segments(problem, settings, paused)
        return problem, with_true_errors(problem, findings, settings)
    census = take_census(problem, settings)
    if census is None or len(census.findings.fit) < (problem.options.sources or 0):
        return _from_averages(problem, settings)
    if census.is_clean:
        # Without a room averages are far sharper, unless the sources are too many for the array.
        problem, findings = _from_averages(census.guess, settings)
        more = findings.assignment.is_original.sum() - len(census.findings.fit)
        if more == 0 or (more > 0 and misfit(findings.fit) < settings.acceptance.misfit):
            return problem, findings
    return census.problem, census.findings


def _from_averages(problem: Problem, settings: Settings) -> tuple[Problem, Findings]:
    problem = in_likelier_region(problem, settings)
    findings = with_true_errors(problem, locate_in_segments(problem, settings), settings)
    fit, sources = findings.fit, findings.assignment.is_original
    if not (fit.ambient.is_reverberant and is_small(problem, settings.voting)):
        return problem, findings
    if has_known_ranges(problem, fit.parameters[sources], findings.errors[sources], settings):
        return problem, findings
    problem = problem.over(Directions())
    return problem, with_true_errors(problem, locate_in_segments(problem, settings), settings)
