"""Makes viewer.png: the report on a simulated pump set, over a drawing that stands in for a photo.

It needs Chromium and Selenium.
"""

import sys
import tempfile
from contextlib import chdir
from io import BytesIO
from pathlib import Path

import numpy as np
import soundfile
from PIL import Image, ImageDraw

import sonosift as ss
from sonosift.cli import main

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parents[1] / "tests"))
from browsing import Reader  # noqa: E402

RATE, SECONDS, DISTANCE, FIELD_OF_VIEW = 32000, 6, 2.0, 60
WIDTH, HEIGHT = 1200, 860  # pixels of the drawing
STEEL, BLUE, GREEN = (150, 156, 164), (84, 116, 150), (96, 132, 118)
COMMAND = (
    f"decompose pump.wav --mics mics.csv --calibration calibration.txt --photo pump.png "
    f"--field-of-view {FIELD_OF_VIEW} --region x=-1.1:1.1,y=-0.8:0.8,z={DISTANCE} --band 100:14000 "
    "--sector motor:x=0.1:1,y=-0.45:0.2 -o out"
)


def drawing():
    image = Image.new("RGB", (WIDTH, HEIGHT), (226, 229, 232))
    pen = ImageDraw.Draw(image)

    def cylinder(left, top, right, bottom, colour, upright=False):
        """Lit from above, or from the left."""
        first, last = (left, right) if upright else (top, bottom)
        for at in range(first, last):
            light = 0.62 + 0.62 * np.exp(-((((at - first) / (last - first) - 0.3) / 0.33) ** 2))
            ends = (at, top, at, bottom) if upright else (left, at, right, at)
            pen.line(ends, tuple(min(round(light * part), 255) for part in colour))

    pen.rectangle((0, 700, WIDTH, HEIGHT), (196, 198, 200))
    pen.rectangle((90, 650, 1010, 725), (112, 117, 124))
    for left in (220, 440, 640, 830):
        pen.rectangle((left, 560, left + 55, 650), (80, 88, 98))
    cylinder(130, 385, 200, 595, (70, 90, 112))
    cylinder(200, 370, 510, 610, BLUE)
    for height in range(388, 600, 17):
        pen.line((215, height, 495, height), (48, 68, 92), 3)
    pen.rounded_rectangle((300, 322, 410, 385), 8, (66, 94, 124))
    cylinder(510, 472, 640, 508, STEEL)
    cylinder(540, 445, 595, 535, (190, 160, 80))
    cylinder(620, 425, 760, 565, GREEN)
    cylinder(900, 445, WIDTH, 535, STEEL)
    cylinder(950, 420, 985, 560, STEEL)
    cylinder(800, 0, 875, 350, STEEL, True)
    cylinder(760, 345, 910, 625, GREEN)
    for top in (120, 225, 305):
        cylinder(778, top, 897, top + 20, STEEL, True)
    cylinder(788, 140, 887, 225, (160, 96, 84), True)
    cylinder(887, 174, 960, 190, STEEL)
    cylinder(955, 128, 973, 236, (160, 70, 60))
    return image


def place(column, row):
    """The point that the drawing shows there. Seen from the array, +x is to the left."""
    metres = 2 * DISTANCE * np.tan(np.radians(FIELD_OF_VIEW / 2)) / WIDTH
    return metres * (WIDTH / 2 - column), metres * (HEIGHT / 2 - row), DISTANCE


def recording(mics):
    rng, times = np.random.default_rng(0), np.arange(SECONDS * RATE) / RATE

    def hump(centre, octaves, level):
        hertz = np.fft.rfftfreq(len(times), 1 / RATE).clip(1)
        shape = 1 / (1 + (np.log2(hertz / centre) / octaves) ** 4)
        noise = np.fft.irfft(np.fft.rfft(rng.standard_normal(len(times))) * shape)
        return 2e-5 * 10 ** (level / 20) * noise / noise.std()

    whine = sum(0.06 / n * np.sin(2 * np.pi * 1470 * n * times) for n in (1, 2, 3))
    sounds = {
        (160, 490): hump(500, 1.2, 76),
        (690, 495): whine + hump(2500, 1.5, 62),
        (850, 480): hump(1500, 1.1, 75) * (1 + 0.6 * np.sin(2 * np.pi * 0.5 * times)),
        (838, 182): hump(7000, 0.8, 77) * np.interp(times, [2.4, 2.5, 4.4, 4.5], [0, 1, 1, 0]),
    }
    places = [place(*pixel) for pixel in sounds]
    return ss.simulate.free_field(np.array([*sounds.values()]), places, mics, RATE, 30)


with tempfile.TemporaryDirectory() as folder, chdir(folder):
    mics = ss.simulate.spiral_array(64, 1.2)
    soundfile.write("pump.wav", recording(mics).samples.T, RATE, "FLOAT")
    np.savetxt("mics.csv", mics, delimiter=",")
    np.savetxt("calibration.txt", np.ones(len(mics)))
    drawing().save("pump.png")
    assert main([*COMMAND.split(), "--title", "Pump set (simulated)"]) == 0
    reader = Reader(Path(folder))
    with reader.browser as browser:
        reader.open(Path(folder, "out"), 1360)
        screenshot = Image.open(BytesIO(browser.get_screenshot_as_png()))
    screenshot.convert("RGB").save(HERE / "viewer.png", optimize=True)
