import os

import pytest

from sonosift import InputError
from sonosift.campaign.rows import COLUMNS
from sonosift.io.manifest import read_manifest


def rows(folder, text, encoding="utf-8"):
    (folder / "list.csv").write_text(text, encoding)
    return read_manifest(str(folder / "list.csv"), COLUMNS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("name", ["ä", "20 °C", "5 µm", "ÄÖÜ", "Lüfter groß – été", "señal"])
def test_text_as_excel_saves_it(tmp_path, encoding, name):
    found = rows(tmp_path, f"recording;name\r\n{name}.wav;{name}\r\n", encoding)
    assert found == [{"recording": str(tmp_path / f"{name}.wav"), "name": name}]


@pytest.mark.parametrize(
    ("title", "cell", "meant"),
    [
        ("speed-of-sound", "343,2", "343.2"),
        ("time", "0,125:2,5", "0.125:2.5"),
        ("region", "x=-0,5:0,5:0,1,y=1,z=0,75", "x=-0.5:0.5:0.1,y=1,z=0.75"),
        ("mach", "0,1; 0; 0", "0.1,0,0"),
        ("mach", "0,1, 0, 0", "0.1,0,0"),
        ("mach", "0.1,0,0", "0.1,0,0"),
        ("reflection", "0,8", "0.8"),
        ("exclude", "2,8", "2,8"),
        ("rate", "48\xa0000", "48000"),
        ("speed-of-sound", "1,480", "1,480"),
    ],
)
def test_decimal_commas(tmp_path, title, cell, meant):
    assert rows(tmp_path, f'recording;{title}\n1,5.wav;"{cell}"') == [
        {"recording": str(tmp_path / "1,5.wav"), title: meant}
    ]


def test_a_listing_of_names_that_are_not_utf_8(tmp_path):
    try:
        (file := tmp_path / os.fsdecode(b"L\xfcfter.wav")).touch()
    except (OSError, UnicodeError):
        pytest.skip("this file system has no such names")
    assert rows(tmp_path, "Lüfter.wav\n", "cp1252") == [{"recording": str(file)}]


def test_a_row_of_totals_is_no_recording(tmp_path):
    found = rows(tmp_path, "recording,rate\ntotal.wav,8000\nmean run,8000\nTotal,16000\n")
    assert [row["recording"] for row in found] == [
        str(tmp_path / n) for n in ("total.wav", "mean run")
    ]


@pytest.mark.parametrize("rate", ["48.000", "44,100"])
def test_a_rate_with_a_mark_between_thousands(tmp_path, rate):
    with pytest.raises(InputError, match=f"{rate} may have a mark"):
        rows(tmp_path, f"recording;rate\na.wav;{rate}")
