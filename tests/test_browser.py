import base64
import json
import re
import shlex

import numpy as np
import pytest
from PIL import Image
from reported import (
    HISS,
    PLANE,
    hottest_in_photo,
    in_band,
    in_photo,
    rig_samples,
    write_photo,
    write_take,
)
from scenes import RATE, SPIRAL, noise

import sonosift as ss
from sonosift.acoustics.geometry import unit_vectors
from sonosift.acoustics.region import parse_region
from sonosift.cli import main

pytestmark = pytest.mark.browser
Keys = pytest.importorskip("selenium.webdriver").Keys

TITLE = "</script><img src=x onerror=alert(1)> {{ 7*7 }} 1/2"
ODD = "@SUM(1)</script><b>$_$"
SECTORS = {"left": "x=0:0.6", ODD: "x=-0.1:0.2,y=-0.5:0"}
WITHIN = 0.1  # dB


def written(factory, name, samples, *options, command="decompose", mics=SPIRAL):
    folder = factory.mktemp(name)
    take = write_take(folder, samples, mics)
    assert main([command, *take, *options, "-o", str(folder / "out")]) == 0
    return folder / "out"


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    options = ["--region", PLANE, "--title", TITLE]
    options += write_photo(tmp_path_factory.mktemp("private") / "rig.png")
    options += [f"--sector={name}:{spec}" for name, spec in SECTORS.items()]
    return written(tmp_path_factory, "rig", rig_samples(), *options)


@pytest.fixture(scope="module")
def box(tmp_path_factory):
    places = [(0.3, 0.2, 0.8), (-0.3, -0.1, 1.5)]
    samples = ss.simulate.free_field(noise(2, 0.5) * [[1], [0.7]], places, SPIRAL, RATE, 30).samples
    return written(tmp_path_factory, "box", samples, "--region=x=-1:1,y=-1:1,z=0.5:2", "--no-audio")


@pytest.fixture(scope="module")
def sky(tmp_path_factory):
    places, mics = 50 * unit_vectors([5, 130], [65, 70]), SPIRAL / 4
    samples = ss.simulate.free_field(noise(2, 0.6) * [[5], [2]], places, mics, RATE, 30).samples
    return written(
        tmp_path_factory, "sky", samples, "--region=azimuth=0:360,elevation=0:90", mics=mics
    )


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    def path(times):
        return np.c_[0.4 - 0.25 * times, 0.1 + 0 * times, 1 + 0 * times]

    image = ss.simulate.moving_image(0.1 * in_band(noise(1, 3), 500, 4000)[0], path, SPIRAL, RATE)
    samples = ss.simulate.with_noise(image, 30)
    return written(tmp_path_factory, "walk", samples, "--region", PLANE, command="track")


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    from browsing import Reader

    reader = Reader(tmp_path_factory.mktemp("downloads"))
    yield reader
    reader.browser.quit()


@pytest.fixture
def reader(chromium):
    """Whatever a test does, the console stays empty and nothing is fetched."""
    yield chromium
    assert not chromium.faults()


def listed(folder, level=lambda levels: levels["level_db"]):
    record = json.loads((folder / "sources.json").read_text())
    named = {f"Source {n}": source for n, source in enumerate(record["sources"], 1)}
    return {name: level(levels) for name, levels in (named | record["sectors"]).items()}


def coloured(image):
    """How many of the map's pixels are neither grey nor white."""
    return np.sum(np.ptp(np.asarray(image)[:, :-60, :3], axis=2) > 60)


def mark(reader, number):
    """Where a source's number is, in parts of the map's width and height."""
    own, whole = reader(f"#marks [data-row=source-{number}]").rect, reader("#map").rect
    sides = [("x", "width"), ("y", "height")]
    return np.array([(own[at] + own[size] / 2 - whole[at]) / whole[size] for at, size in sides])


def test_levels_are_those_of_the_files(reader, rig):
    levels = reader.open(rig).levels()
    assert len(levels) == 5 and levels == pytest.approx(listed(rig), abs=WITHIN)
    assert list(levels.values()) == sorted(levels.values(), reverse=True)
    powers = {name: float(cells[1]) for name, cells in reader.ranking().items()}
    assert powers == pytest.approx(listed(rig, lambda levels: levels["power_db"]), abs=WITHIN)
    shares = [float(c[2][:-2]) for name, c in reader.ranking().items() if name not in SECTORS]
    assert sum(shares) == pytest.approx(100, abs=1.5)
    reader("#weighted").send_keys(Keys.SPACE)
    assert reader.levels() == pytest.approx(listed(rig, lambda x: x["level_dba"]), abs=WITHIN)
    assert reader(".unit").text == "dB(A)"


@pytest.mark.parametrize(
    ("group", "kind", "name", "hz"),
    [("Octaves", "octave", "4 kHz", 4000), ("Third-octaves", "third_octave", "3.15 kHz", 3150)],
)
def test_a_listed_band(reader, rig, group, kind, name, hz):
    options = reader.open(rig).all(f"#bands [label={group}] option")
    next(option for option in options if option.text == name).click()
    expected = listed(rig, lambda x: next(b["level_db"] for b in x[kind] if b["hz"] == hz))
    assert reader.levels() == pytest.approx(expected, abs=WITHIN)
    reader("#bands").send_keys(Keys.HOME)
    assert reader.levels() == pytest.approx(listed(rig), abs=WITHIN)


def test_a_dragged_band(reader, rig):
    before = reader.open(rig).map()
    reader.point("#spectrum .u-over", (0.88, 0.5), (0.8, 0.5))
    low, high = (float(reader(f"#band-{end}").get_property("value")) for end in ("low", "high"))
    assert 2000 < low < 3000 < high < 5000 and reader.map() != before
    scene = ss.load_scene(rig)
    width, hertz = scene.measurement.bin_width, scene.frequencies
    overlap = (np.minimum(hertz + width / 2, high) - np.maximum(hertz - width / 2, low)).clip(0)
    expected = 10 * np.log10(overlap / width @ scene.spectra / 4e-10)
    found = [reader.levels()[f"Source {n}"] for n in (1, 2, 3)]
    assert found == pytest.approx(expected, abs=WITHIN)
    reader("#band-all").send_keys(Keys.ENTER)
    assert reader.map() == before


def test_empty_and_low_bands_are_marked(reader, rig):
    reader.open(rig)("#views :nth-child(2)").click()
    assert "Too low to place" in reader("#legend").text and not reader("#map-caution").text
    full = coloured(reader.map())
    reader.fill("#band-low", 6500)
    assert not reader.levels().keys() - SECTORS.keys() and coloured(reader.map()) < full / 4
    reader.fill("#band-low", 40)
    reader.fill("#band-high", 120)
    assert "cannot place sound below" in reader("#map-caution").text


def test_a_span_of_time(reader, rig):
    whole = reader.open(rig).levels()
    reader.point("#spectrogram .u-over", (0.05, 0.5), (0.45, 0.5))
    assert float(reader("#span-high").get_property("value")) == pytest.approx(0.9, abs=0.01)
    assert reader.levels()["Source 1"] == pytest.approx(80, abs=0.4)  # as it was made
    reader.fill("#span-high", 2)
    reader.fill("#span-low", 1.2)
    later = reader.levels()
    assert later["Source 1"] < 60 and next(iter(later)) == "Source 2"
    assert later["Source 2"] == pytest.approx(whole["Source 2"], abs=0.5)
    reader("#span-all").click()
    assert reader.levels() == whole
    for chart in ("#history .u-over", "#lanes .over"):
        reader.point(chart, (0.6, 0.5), (0.9, 0.5))
        assert reader.levels()["Source 1"] < 60
        reader("#span-all").click()


@pytest.mark.parametrize(("chart", "key"), [("spectrum", "band"), ("spectrogram", "span")])
def test_a_range_by_keys(reader, rig, chart, key):
    def ends():
        return [reader(f"#{key}-{end}").get_property("value") for end in ("low", "high")]

    reader.open(rig)(f"#{chart}").send_keys(Keys.DOWN * 5)
    narrowed = np.array(ends(), float)
    reader(f"#{chart}").send_keys(Keys.RIGHT)
    assert (np.array(ends(), float) > narrowed).all()
    reader(f"#{chart}").send_keys(Keys.ESCAPE)
    assert ends() == ["", ""]


def test_the_photo_is_not_mirrored(reader, rig):
    reader.open(rig).wait(lambda: (np.asarray(reader.map())[..., :3] == 128).mean() > 0.3)
    with Image.open(rig / "photo.png") as written_out:
        for image in (reader.map(), written_out):
            assert hottest_in_photo(image) == pytest.approx(in_photo(*HISS), abs=0.012)
    reader("#beams").send_keys(Keys.SPACE)
    assert "Delay-and-sum" in reader("#map-caption").text and reader("#range-text").text == "10 dB"
    assert hottest_in_photo(reader.map()) == pytest.approx(in_photo(*HISS), abs=0.03)


def test_dynamic_range_and_zoom(reader, rig):
    reader.open(rig)("#views :nth-child(2)").send_keys(Keys.ENTER)
    usual = coloured(reader.map())
    assert (mark(reader, 1) < 0.4).all()  # as on the photo
    reader("#range").send_keys(Keys.HOME)
    assert reader("#range-text").text == "3 dB" and coloured(reader.map()) < usual / 2
    reader("#zoom-in").send_keys(Keys.ENTER * 2)
    assert len(reader.all("#marks button")) == 1
    reader("#zoom-out").send_keys(Keys.ENTER * 2)
    assert len(reader.all("#marks button")) == 3


def repeated(reader, folder):
    """The chosen sector's level on the page, and that which its option gives."""
    flag, value = shlex.split(reader("#sector-option").text)
    name, _, spec = value.partition(":")
    assert flag == "--sector" and name in reader("#legend").text
    return reader.levels()[name], ss.load_scene(folder).map().sector(parse_region(spec)).total_db


@pytest.mark.parametrize("view", [1, 2])
def test_a_drawn_sector_and_its_option(reader, rig, view):
    reader.open(rig)(f"#views :nth-child({view})").click()
    reader.point("#map", (0.15, 0.55), (0.5, 0.9))  # around half of the line
    shown, computed = repeated(reader, rig)
    assert shown == pytest.approx(computed, abs=WITHIN)
    assert 1.5 < reader.levels()["Source 3"] - shown < 5
    reader("#sector-remove").send_keys(Keys.ENTER)
    assert "A" not in reader.ranking()


def test_sectors_by_keys(reader, rig):
    reader.open(rig)("#map").send_keys(Keys.ENTER, Keys.LEFT * 19, Keys.UP * 14, Keys.ENTER)
    assert repeated(reader, rig) == pytest.approx([listed(rig)["Source 1"]] * 2, abs=WITHIN)
    reader.fill("#sector-text", "the pump's side:X = -0.6:0, y=0:0.5")
    assert repeated(reader, rig) == pytest.approx([listed(rig)["Source 2"]] * 2, abs=WITHIN)
    for wrong in ("x=5:6", "x=1:0", "azimuth=0:90", "x=:"):
        reader.fill("#sector-text", wrong)
        assert len(reader.ranking()) == 7 and reader("#sector-text").get_property(
            "validationMessage"
        )


def test_a_sector_of_directions_across_north(reader, sky):
    across, down = mark(reader.open(sky), 1)
    reader.point("#map", (across - 0.12, down - 0.08), (across + 0.05, down + 0.15))
    assert re.search(r"azimuth=3[0-5]\d:(3[6-9]|4\d)\d", reader("#sector-option").text)
    assert repeated(reader, sky) == pytest.approx([listed(sky)["Source 1"]] * 2, abs=WITHIN)
    reader("#views :nth-child(2)").click()
    assert mark(reader, 2)[0] < mark(reader, 1)[0]  # azimuth rises to the left


def test_a_box_is_cut(reader, box):
    whole = coloured(reader.open(box).map())
    assert len(reader.all("#views button")) == 3 and "summed along z" in reader("#map-caption").text
    reader("#cutting").send_keys(Keys.SPACE)
    assert "z 0.7" in reader("#map-caption").text and whole / 3 < coloured(reader.map()) < whole
    reader.point("#map", (0.12, 0.06), (0.88, 0.88))
    assert repeated(reader, box) == pytest.approx([listed(box)["Source 1"]] * 2, abs=WITHIN)
    reader("#cut").send_keys(Keys.END)
    assert coloured(reader.map()) < whole / 4


@pytest.mark.parametrize("where", ["#marks", "#ranked", "#legend", "#lanes", "#sources"])
def test_a_source_is_selected_everywhere_and_plays(reader, rig, where):
    item = reader.open(rig).all(f"{where} [data-row=source-2]")[-1]
    item.send_keys(Keys.ENTER) if item.tag_name == "button" else item.click()
    chosen = {each.get_attribute("data-row") for each in reader.all(".chosen[data-row]")}
    assert chosen == {"source-2"} and len(reader.all(".chosen")) == 7
    reader.wait(lambda: reader("#moment-text").get_property("textContent"))
    assert reader("#audio").get_property("duration") == 2
    assert reader("#listening :checked").text == "Source 2"
    reader("#ranked button[data-row=source-2]").click()
    assert reader("#audio").get_property("paused") and not reader.all(".chosen")


def test_the_menu_plays_and_the_map_can_follow_the_moment(reader, rig):
    reader.open(rig)("#listening").send_keys(Keys.DOWN)
    assert reader("#ranked .chosen button").text == "Source 1"
    reader.wait(lambda: reader("#audio").get_property("currentTime"))
    reader.run("document.getElementById('audio').pause()")
    reader("#moment").send_keys(Keys.END, Keys.PAGE_DOWN)
    assert "at 1.80 s" in reader("#map-caption").text
    reader("#follows").send_keys(Keys.SPACE)
    assert "0.00 s to 2.00 s" in reader("#map-caption").text


def test_a_track_moves_as_the_audio_plays(reader, walk):
    times, own = np.loadtxt(walk / "tracks.csv", delimiter=",", skiprows=1, usecols=(0, 5)).T
    energy, levels = np.gradient(times) @ 10 ** (own / 10), reader.open(walk).levels()
    assert levels == pytest.approx({"Track 1": 10 * np.log10(energy / 3)}, abs=WITHIN)
    reader("#moment").send_keys(Keys.PAGE_UP)
    early = mark(reader, 1)
    reader("#ranked button").click()
    reader.wait(lambda: reader.run("return document.getElementById('audio').currentTime > 1.5"))
    reader.run("document.getElementById('audio').pause()")
    assert early[0] < 0.35 and mark(reader, 1)[0] > early[0] + 0.15
    reader.fill("#sector-text", "x=0:0.6")  # which it leaves after 1.6 s
    assert levels["Track 1"] - reader.levels()["A"] == pytest.approx(2.8, abs=0.7)


def test_the_view_is_saved(reader, rig):
    reader.open(rig).fill("#band-high", 4000)
    rows = {row["name"]: row for row in reader.saved_table("#save-ranking")}
    saved = {name.removeprefix("'"): float(row["level_db"]) for name, row in rows.items()}
    assert saved == pytest.approx(reader.levels(), abs=0.06) and f"'{ODD}" in rows
    assert (rows["left"]["high_hz"], rows["left"]["sector"]) == ("4000", SECTORS["left"])
    reader("#thirds").send_keys(Keys.SPACE)
    thirds = [float(row["Source 1 (dB)"] or "nan") for row in reader.saved_table("#save-spectra")]
    expected = listed(rig, lambda x: [b["level_db"] or np.nan for b in x["third_octave"]])
    assert thirds == pytest.approx(expected["Source 1"], abs=WITHIN, nan_ok=True)
    with Image.open(reader.saved("#save-picture")) as picture:
        assert hottest_in_photo(picture) == pytest.approx(in_photo(*HISS), abs=0.012)


def test_it_prints_without_its_controls(reader, rig):
    reader.open(rig).run("window.print = () => dispatchEvent(new Event('beforeprint'))")
    reader("#print").send_keys(Keys.ENTER)
    assert not any(control.is_displayed() for control in reader.all("input, select, audio"))
    assert max(each.rect["width"] for each in reader.all("canvas")) < 680  # A4, less its margins
    pdf = base64.b64decode(reader.command("Page.printToPDF", {})["data"])
    assert len(re.findall(rb"/Type /Page\b", pdf)) <= 3 and reader("#range").is_displayed()


def test_text_stays_text_and_folders_stay_private(reader, rig):
    assert reader.open(rig)("h1").text == TITLE and ODD in reader.ranking()
    assert not reader.all("b, img") and "take.wav --mics mics.csv" in reader("dl").text
    assert str(rig.parents[1]) not in (rig / "report.html").read_text("utf-8")


@pytest.mark.parametrize("scene", ["rig", "box", "walk"])
def test_a_phone_shows_every_control_and_the_keys_reach_them(reader, request, scene):
    reader.open(request.getfixturevalue(scene), 360)
    strays = """return [...document.querySelectorAll("button, input, select, audio, canvas")]
        .filter((each) => each.checkVisibility()).filter((each) => {
            const { left, right, width } = each.getBoundingClientRect();
            const isReached = each.tabIndex >= 0 || each.closest("[tabindex]");
            return left < 0 || right > 360 || width < 12 || !isReached;
        }).map((each) => each.outerHTML.slice(0, 80))"""
    assert not reader.run(strays)
    assert reader.run("return document.documentElement.scrollWidth") <= 360
    reader.point("#spectrum .u-over", (0.5, 0.5), (0.8, 0.5))
    assert reader("#band-low").get_property("value")


def test_a_scene_with_no_source(reader, tmp_path_factory):
    reader.open(written(tmp_path_factory, "none", noise(40, 0.5), "--region", PLANE))
    assert "No source was found" in reader(".brief").text and coloured(reader.map()) < 50
    reader.point("#map", (0.3, 0.3), (0.6, 0.6))
    assert reader.ranking() == {"A": ["–"] * 3}
    reader("#beams").click()
    assert reader.saved("#save-picture").stat().st_size


def test_cross_spectra_of_one_frequency_under_water(reader, tmp_path):
    vector = ss.Propagation(1480).transfer(np.array([HISS]), SPIRAL, np.array([9000.0]))
    csm = vector @ vector.conj().swapaxes(1, 2) + 1e-3 * np.eye(40)
    np.savez(tmp_path / "one.npz", csm=csm, frequencies=[9000.0], mics=SPIRAL)
    line = f"decompose {tmp_path}/one.npz --medium water --region {PLANE} -o {tmp_path}/out"
    assert main(line.split()) == 0
    assert reader.open(tmp_path / "out").levels() == pytest.approx({"Source 1": 120}, abs=WITHIN)
    assert not reader.all("#weighted, #spectrogram, audio")
    reader("#beams").click()
    reader("#thirds").click()
    assert coloured(reader.map())


def test_a_rotor_has_orders(reader, tmp_path_factory):
    def blade(times):  # 20 turns a second
        return 0.3 * unit_vectors(7200 * times, 0) + (0, 0, 1)

    mics, signal = SPIRAL[::2], 0.1 * in_band(noise(1, 0.6), 500, 3000)[0]
    samples = ss.simulate.with_noise(ss.simulate.moving_image(signal, blade, mics, RATE), 30)
    options = "--region", PLANE, "--rpm", "1200", "--hub", "0,0,1", "--sources", "1"
    folder = written(tmp_path_factory, "fan", samples, *options, mics=mics)
    assert reader.open(folder).levels() == pytest.approx(listed(folder), abs=WITHIN)
    assert "1200 rpm" in reader(".brief").text and "time 0" in reader("#map-caption").text
    drawn = "return document.querySelector('#orders canvas').toDataURL()"
    whole = reader.run(drawn)
    reader.point("#orders .u-over", (0.1, 0.5), (0.3, 0.5))
    closer = reader.run(drawn)
    reader("#orders").send_keys(Keys.DOWN * 5, Keys.ENTER)
    assert len({whole, closer, reader.run(drawn)}) == 3
    reader("#orders").send_keys(Keys.ESCAPE)
    assert reader.run(drawn) == whole
    sparse = reader.map().tobytes()
    reader("#beams").click()
    assert coloured(reader.map()) and reader.map().tobytes() != sparse


def test_sources_without_places(reader, take):
    assert main(["decompose", "take.wav", "--channels", "1,16,32", "-o", "out"]) == 0
    levels = reader.open(take / "out").levels()
    assert levels and levels == pytest.approx(listed(take / "out"), abs=WITHIN)
    reader("#ranked button").click()
    reader.wait(lambda: reader("#audio").get_property("currentTime"))
    assert not reader.all("#map") and reader.saved("#save-picture").stat().st_size
    assert len(reader.saved_table("#save-ranking")) == len(levels)


def test_no_track(reader, tmp_path_factory):
    folder = written(tmp_path_factory, "still", noise(40, 1.5), "--region", PLANE, command="track")
    reader.open(folder)("#moment").send_keys(Keys.PAGE_UP)
    assert "No track was found" in reader(".brief").text and not reader.ranking()


def test_the_page_of_enhance_plays_one_clip_at_a_time(reader, take):
    assert main(["enhance", "take.wav", "--channels", "1-3", "-o", "clean.wav", "--report"]) == 0
    first, second, *_ = reader.open(take).all("audio")
    first.send_keys(Keys.SPACE)
    second.send_keys(Keys.SPACE)
    reader.wait(lambda: first.get_property("paused") and second.get_property("currentTime"))
