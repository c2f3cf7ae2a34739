"""A scene's numbers, as rows and records."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from sonosift.acoustics.geometry import angles
from sonosift.acoustics.levels import Levels
from sonosift.acoustics.multipoles import TERMS
from sonosift.field.mapping.maps import source_levels
from sonosift.field.model import SoundField
from sonosift.field.source import Source
from sonosift.report.motion import motion_summary
from sonosift.version import __version__

BAND_KINDS = {"octave": 1, "third_octave": 3}
SHOWN_DELAYS = 6


def calibration_note(scene: SoundField) -> str:
    where = "at the array" if scene.propagation.far_field else "at 1 m"
    unit = scene.medium.unit
    if scene.calibrated:
        return f"Levels are in {unit} {where}, calibrated."
    return f"Levels are in {unit} {where}, with no calibration: samples are read as pascals."


def source_table(scene: SoundField) -> tuple[list[str], list[list[str]]]:
    """A header and one row a source, for people to read."""
    far, levels = scene.propagation.far_field, source_levels(scene)
    unit, digits = ("°", 1) if far else ("m", 3)
    columns = level_columns(levels)
    has_shapes = any(source.extent for source in scene.sources)
    if not scene.has_positions:
        rows = [
            [str(n + 1), _delays_text(source), *(f"{v[n]:.1f}" for v in columns.values())]
            for n, source in enumerate(scene.sources)
        ]
        return ["source", "delays (ms)", *columns], rows
    header = ["source", *(f"{name} ({unit})" for name in scene.region.names)]
    header += [f"± ({'°' if far else 'mm'})", *columns, "echoes"]
    header += ["shape"] * has_shapes
    rows = [
        [
            str(n + 1),
            *(f"{value:z.{digits}f}" for value in coordinates(source)),
            f"{np.linalg.norm(source.standard_error) * (1 if far else 1000):.1f}",
            *(f"{values[n]:.1f}" for values in columns.values()),
            str(len(source.echoes)),
            *[source.shape] * has_shapes,
        ]
        for n, source in enumerate(scene.sources)
    ]
    return header, rows


def _delays_text(source: Source) -> str:
    assert source.arrivals
    delays = [f"{1000 * delay:z.2f}" for delay in source.arrivals.delays]
    return ", ".join(delays[:SHOWN_DELAYS] + ["…"] * (len(delays) > SHOWN_DELAYS))


def sector_table(sectors: Mapping[str, Levels]) -> tuple[list[str], list[list[str]]]:
    """The same for one or more sectors."""
    columns = {name: level_columns(levels) for name, levels in sectors.items()}
    rows = [
        [name, *(f"{value:.1f}" if np.isfinite(value) else "-" for value in levels.values())]
        for name, levels in columns.items()
    ]
    return ["sector", *next(iter(columns.values()))], rows


def level_columns(levels: Levels) -> dict[str, np.ndarray]:
    """Those levels that have a meaning here, by their titles."""
    columns = {"dB": levels.total_db}
    if levels.medium.has_a_weighting:
        columns["dB(A)"] = levels.a_weighted_db
    if not levels.far_field:
        columns["power (dB)"] = levels.power_db
    return columns


def source_activity(scene: SoundField) -> dict[str, np.ndarray]:
    """Each source's intervals under its label, such as `source-1`; empty if they are not known."""
    return {
        f"source-{n}": source.activity
        for n, source in enumerate(scene.sources, 1)
        if source.activity is not None
    }


def coordinates(source: Source) -> list[float]:
    """x, y and z, or azimuth and elevation."""
    return [source.azimuth, source.elevation] if source.far_field else source.place.tolist()


def scene_record(
    scene: SoundField,
    reference: int | None,
    sectors: Mapping[str, Levels],
    settings: Mapping[str, Any],
) -> dict[str, Any]:
    """The content of `sources.json`. `reference` is the audio's channel from 0, or `None`."""
    own = source_levels(scene)
    sources = [
        _place(source.place, source.far_field)
        | {"standard_error": _rounded(source.standard_error, 6)}
        | {"random_error": _rounded(source.random_error, 6)}
        | level_record(replace(own, spectra=source.spectrum))
        | {"level_db": round(source.level_db, 2)}
        | {"audio": None if reference is None else f"source-{n}.wav"}
        | {"activity": None if source.activity is None else _rounded(source.activity, 6)}
        | {"extent": _extent(source)}
        | ({"delays_s": _rounded(source.arrivals.delays, 7)} if source.arrivals else {})
        | _details(source)
        for n, source in enumerate(scene.sources, 1)
    ]
    return {
        "sources": sources,
        "warnings": list(scene.warnings),
        "notes": list(scene.notes),
        "calibrated": scene.calibrated,
        "medium": scene.medium.name,
        "reference_pa": scene.medium.reference,
        "band_hz": _rounded(scene.frequencies[[0, -1]], 2),
        "channels": (scene.channels + 1).tolist(),
        "located_by": "delays" if scene.by_delays else "phases",
        "reference": None if reference is None else reference + 1,
        "sectors": {name: level_record(levels) for name, levels in sectors.items()},
        "motion": motion_summary(scene),
        "settings": dict(settings),
        "version": __version__,
    }


def level_record(levels: Levels) -> dict[str, Any]:
    """One spectrum's levels; `None` where there is no sound."""
    record = {
        "level_db": _rounded(levels.total_db, 2),
        "level_dba": _rounded(levels.a_weighted_db, 2),
        "power_db": _rounded(levels.power_db, 2),
    }
    for name, fraction in BAND_KINDS.items():
        bands, values = levels.bands(fraction), _rounded(levels.band_db(fraction), 2)
        rows = zip(bands.centres.tolist(), values, bands.partial.tolist(), strict=True)
        record[name] = [dict(zip(("hz", "level_db", "partial"), row, strict=True)) for row in rows]
    return record


def _place(place: np.ndarray, far_field: bool) -> dict[str, Any]:
    if not far_field:
        return {"position": _rounded(place, 6)}
    azimuth, elevation = _rounded(angles(place), 3)
    return {"position": None, "azimuth": azimuth, "elevation": elevation}


def _extent(source: Source) -> dict[str, Any] | None:
    if not source.extent:
        return None
    outline = source.extent.outline(source.place)
    if source.far_field:
        outline = np.column_stack(angles(outline))
    return {
        "kind": source.extent.kind,
        "size": _rounded(source.size, 6),
        "outline": _rounded(outline, 6),
    }


def _details(source: Source) -> dict[str, Any]:
    echoes = [
        _place(echo.place, source.far_field)
        | {"delay_s": round(echo.delay, 6), "relative_db": _rounded(echo.level_db, 1)}
        for echo in source.echoes
    ]
    if source.directivity is None:
        return {"echoes": echoes}
    terms = dict(zip(TERMS, _rounded(source.directivity, 4), strict=False))
    return {"echoes": echoes, "directivity": terms, "dipole_axis": _rounded(source.dipole_axis, 4)}


def _rounded(values: Any, digits: int) -> Any:
    array = np.round(np.asarray(values, float), digits) + 0.0
    return np.where(np.isfinite(array), array, np.array(None)).tolist()
