"""Everything that `decompose` writes."""

import json
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sonosift.acoustics.levels import NOMINAL_THIRDS, Levels, decibels
from sonosift.acoustics.region import Directions, Region, parse_region
from sonosift.acoustics.steering import Steering
from sonosift.acoustics.unplaced import Unplaced
from sonosift.errors import InputError
from sonosift.field.model import reference_row
from sonosift.field.scene import Scene
from sonosift.field.separating.separator import separated_blocks
from sonosift.io.outputs import FolderClaim, numbered
from sonosift.io.rttm import write_rttm
from sonosift.io.scene_file import save_scene
from sonosift.io.writing import AudioWriter, Inputs, write_csv
from sonosift.limits import MAX_SOURCES
from sonosift.parallel import own_threads
from sonosift.report.figures import save_figure
from sonosift.report.map_figure import plot_map
from sonosift.report.motion import ORDER_FILES, write_orders
from sonosift.report.options import Extras
from sonosift.report.photo import Photo, read_photo
from sonosift.report.scene_page import scene_page
from sonosift.report.settings import shown_settings
from sonosift.report.soundtrack import Soundtrack
from sonosift.report.summary import BAND_KINDS, scene_record, source_activity
from sonosift.report.wording import as_typed
from sonosift.text import encodable

SOURCE_COLUMNS = (
    *("source", "x", "y", "z", "azimuth", "elevation", "standard_error"),
    *("level_db", "level_dba", "calibrated", "audio", "power_db", "kind", "length", "width"),
)


def claim_scene_folder(
    directory: str | Path, extras: Extras, inputs: Inputs = (), sources: int | None = None
) -> FolderClaim:
    """Claim every file that `write_scene` may write, for so many `sources` if that is known."""
    _sectors(extras)  # refused before the work is done
    count = MAX_SOURCES if sources is None else min(sources, MAX_SOURCES)
    names = ["sources.json", "sources.csv", "bands.csv", "spectra.csv", *ORDER_FILES]
    names += ["map.png", "report.html", "scene.h5", "activity.rttm"]
    if extras.audio:
        names += ["ambient.wav", *numbered("source-{}.wav", count)]
    if extras.audio and extras.dry:
        names += numbered("direct-{}.wav", count)
    if read_photo(extras.photo, extras.field_of_view):
        names.append("photo.png")
    if extras.delay_and_sum:
        names.append("delay-and-sum.png")
    if extras.band_maps:
        octaves = (NOMINAL_THIRDS[band % 10] * 10.0 ** (band // 10) for band in range(-30, 90, 3))
        names += [f"map-{centre:g}Hz.png" for centre in octaves]
    return FolderClaim(directory, "decompose", names, inputs)


def check_extras(extras: Extras, steering: Steering) -> None:
    """Refuse, before the work is done, what an array without positions cannot give."""
    for name in ("photo", "sector", "band_maps", "delay_and_sum"):
        if getattr(extras, name) and isinstance(steering, Unplaced):
            raise InputError(f"`{name}` needs the microphones' positions; give them as `mics`")


@own_threads()
def write_scene(
    scene: Scene,
    claim: FolderClaim,
    extras: Extras | None = None,
    name: str = "Scene",
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Write the folder, all at once or not at all. Returns the content of `sources.json`."""
    extras = extras or Extras()
    region = str(scene.region) if scene.has_positions else None
    settings = {**shown_settings(scene.settings), "region": region, **(settings or {})}
    has_audio = extras.audio and scene.recording is not None
    reference = (
        int(scene.channels[reference_row(scene.channels, extras.reference)]) if has_audio else None
    )
    sectors = sector_levels(scene, extras)
    record = scene_record(scene, reference, sectors, settings)
    for kind in ("warnings", "notes"):
        record[kind] = [as_typed(message, claim.inputs) for message in record[kind]]
    record = encodable(record)
    with claim.writing() as folder:
        soundtrack = _write_audio(scene, folder, reference, False) if has_audio else None
        if has_audio and extras.dry:
            _write_audio(scene, folder, reference, True)
        (folder / "sources.json").write_text(json.dumps(record, indent=1) + "\n", "utf-8")
        _write_tables(scene, record, sectors, folder)
        write_orders(scene, folder)
        if scene.recording is not None:
            write_rttm(folder / "activity.rttm", name, source_activity(scene))
        photo = read_photo(extras.photo, extras.field_of_view)
        if scene.has_positions or extras.delay_and_sum or extras.band_maps or photo:  # or refuse
            _write_maps(scene, folder, extras, photo)
        title = extras.title or name
        page = scene_page(scene, title, settings, soundtrack, _sectors(extras), photo)
        page.save(folder / "report.html", claim.inputs)
        save_scene(scene, folder, claim.folder)
    return record


def source_rows(record: Mapping[str, Any]) -> list[list]:
    """The rows of `sources.csv`, under `SOURCE_COLUMNS`."""
    return [
        [
            number,
            *(source["position"] or [None] * 3),
            *(source.get(angle) for angle in ("azimuth", "elevation")),
            _total_error(source["standard_error"]),
            *(source[level] for level in ("level_db", "level_dba")),
            record["calibrated"],
            source["audio"],
            source.get("power_db"),  # a batch keeps the results of version 0.1, which lack these
            *_shape_cells(source.get("extent")),
        ]
        for number, source in enumerate(record["sources"], 1)
    ]


def _total_error(errors: list[float | None]) -> float | None:
    known = [error for error in errors if error is not None]
    return round(sum(error**2 for error in known) ** 0.5, 6) if known else None


def _shape_cells(extent: Mapping[str, Any] | None) -> list:
    return [extent["kind"], *extent["size"], None][:3] if extent else ["point", None, None]


def sector_levels(scene: Scene, extras: Extras) -> dict[str, Levels]:
    """Those of the sectors that `extras` names."""
    return {name: scene.map().sector(sector) for name, sector in _sectors(extras).items()}


def _sectors(extras: Extras) -> dict[str, Region | Directions]:
    sectors = {}
    for text in [extras.sector] if isinstance(extras.sector, str) else extras.sector:
        name, _, spec = text.partition(":")
        if "=" in name or not spec or name in sectors:
            raise InputError(f"cannot read the sector {text!r}; write NAME:x=LO:HI, each name once")
        sectors[name] = parse_region(spec)
    return sectors


def _write_audio(scene: Scene, folder: Path, reference: int | None, dry: bool) -> Soundtrack:
    recording = scene.require_recording()
    names = [f"{'direct' if dry else 'source'}-{n + 1}.wav" for n in range(len(scene.sources))]
    soundtrack = Soundtrack(recording.rate, recording.length)
    with ExitStack() as stack:
        writers = [
            stack.enter_context(AudioWriter(folder / name, recording.rate, 1, recording.length))
            for name in (names if dry else [*names, "ambient.wav"])
        ]
        for block in separated_blocks(scene, reference, dry):
            for writer, part in zip(writers, block, strict=False):
                writer.write(part)
            soundtrack.add(block[:-1], block.sum(axis=0))
    return soundtrack


def _write_tables(
    scene: Scene, record: Mapping[str, Any], sectors: Mapping[str, Levels], folder: Path
) -> None:
    write_csv(folder / "sources.csv", SOURCE_COLUMNS, source_rows(record))
    named = {f"source {n}": source for n, source in enumerate(record["sources"], 1)}
    rows = [
        (name, kind, *band.values())
        for name, levels in [*named.items(), *record["sectors"].items()]
        for kind in BAND_KINDS
        for band in levels[kind]
    ]
    write_csv(folder / "bands.csv", ("name", "kind", "hz", "level_db", "partial"), rows)
    spectra = np.vstack([scene.levels().spectra, *(part.spectra for part in sectors.values())])
    levels = decibels(spectra.T, scene.medium).clip(-200).round(2).tolist()
    rows = [
        (round(hz, 3), *row) for hz, row in zip(scene.frequencies.tolist(), levels, strict=True)
    ]
    write_csv(
        folder / "spectra.csv", ("hz", *(f"{name} (dB)" for name in [*named, *sectors])), rows
    )


def _write_maps(scene: Scene, folder: Path, extras: Extras, photo: Photo | None) -> None:
    plot = partial(plot_map, scene, scene.map(), sectors=_sectors(extras))
    save_figure(plot(), folder / "map.png")
    if photo:
        save_figure(plot(photo=photo), folder / "photo.png")
    if extras.delay_and_sum:
        save_figure(scene.plot(delay_and_sum=True), folder / "delay-and-sum.png")
    if extras.band_maps:
        bands = scene.levels().bands(1)
        for centre, (low, high) in zip(bands.centres, bands.edges, strict=True):
            if ((scene.frequencies >= low) & (scene.frequencies <= high)).any():
                save_figure(plot((low, high)), folder / f"map-{centre:g}Hz.png")
