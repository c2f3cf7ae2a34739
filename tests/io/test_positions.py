import json

import numpy as np
import openpyxl
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st

import sonosift as ss
from sonosift.acoustics.positions import has_stated_units
from sonosift.io.positions import read_values
from sonosift.io.takes import Take

POINTS = np.array([[0.1, -0.25, 0], [0.35, 0.5, 0], [-1.5, 0.75, 0], [2, 1.25, 0], [0.05, 0, 0]])


def written(folder, text, name="mics.csv"):
    (folder / name).write_text(text, "utf-8")
    return folder / name


@settings(max_examples=300, deadline=None, derandomize=True, database=None)
@given(
    millimetres=st.lists(st.tuples(*[st.integers(-3000, 3000)] * 3), min_size=4, max_size=9),
    separator=st.sampled_from([",", ", ", ";", "\t", "  ", "|"]),
    order=st.permutations(range(3)),
    title=st.sampled_from(["{}", "{} [mm]", "{}_mm", "Pos {} (cm)", "mic_{}"]),
    label=st.sampled_from([None, "{}", "M{}", "mic_{}"]),
    above=st.sampled_from(["", "\ufeff", "Array 7, built 2021\n\n", "# 3 arms; 12 mics\n"]),
    flags=st.tuples(*[st.booleans()] * 3),
)
def test_any_way_of_saving_a_table(
    tmp_path_factory, millimetres, separator, order, title, label, above, flags
):
    upper, commas, gaps = flags
    unit = 1 if "mm" in title else 10 if "cm" in title else 1000
    rows = [[title.format("xyz"[axis]) for axis in order]]
    rows[0] = [cell.upper() if upper else cell for cell in rows[0]]
    mark = "," if commas and "," not in separator else "."
    rows += [
        [str(point[axis] / unit).replace(".", mark) for axis in order] for point in millimetres
    ]
    if label:
        rows = [[label.format(n) if n else "name", *row] for n, row in enumerate(rows)]
    if separator == "  ":
        rows[0] = [cell.replace(" ", "_", 1) if cell.count(" ") > 1 else cell for cell in rows[0]]
    text = above + ("\r\n\r\n" if gaps else "\n").join(map(separator.join, rows))
    found = ss.read_positions(written(tmp_path_factory.getbasetemp(), text))
    np.testing.assert_allclose(found, np.array(millimetres) / 1000, atol=1e-12)


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(f"{x} {y}" for x, y, _ in POINTS),
        "\n".join(f"{n + 1},{x},{y},{z}" for n, (x, y, z) in enumerate(POINTS)),
        "\n".join(",".join(map(str, row)) for row in POINTS.T),
        "\n".join(
            f"{name};" + ";".join(map(str, row)) for name, row in zip("XYZ", POINTS.T, strict=True)
        ),
        "# x[mm] y[mm] z[mm]\n" + "\n".join(" ".join(map(str, row)) for row in 1000 * POINTS),
        "Positions in cm\nx,y\n"
        + "\n".join(f"{100 * x},{100 * y}" for x, y, _ in POINTS)
        + "\n,\nTotal,1",
        "channel,x,y\n"
        + "\n".join(f"{n + 1},{POINTS[n, 0]},{POINTS[n, 1]}" for n in (2, 0, 4, 1, 3)),
        "type,x,y\nsource,9,9\n" + "\n".join(f"mic,{x},{y}" for x, y, _ in POINTS) + "\narray,0,0",
    ],
)
def test_other_layouts(tmp_path, text):
    np.testing.assert_allclose(ss.read_positions(written(tmp_path, text)), POINTS)


def test_other_formats(tmp_path):
    np.save(tmp_path / "a.npy", POINTS.T)
    scipy.io.savemat(tmp_path / "a.mat", {"setup": {"places": POINTS}, "fs": 8000})
    written(
        tmp_path, json.dumps({"units": "mm", "microphones": (1000 * POINTS).tolist()}), "a.json"
    )
    entries = "".join(f'<pos Name="Point" x="\t{x} " y="{y}" z="{z}"/>' for x, y, z in POINTS)
    written(tmp_path, f'<?xml version="1.1"?><MicArray>{entries}</MicArray>', "a.xml")
    book = openpyxl.Workbook()
    for row in [["Survey"], [], ["Y", "X"], *POINTS[:, 1::-1].tolist()]:
        book.active.append(row)
    book.save(tmp_path / "a.xlsx")
    for path in tmp_path.iterdir():
        np.testing.assert_allclose(ss.read_positions(path), POINTS)


@pytest.mark.parametrize(
    ("text", "name", "cause"),
    [
        ("x,y,z\n1,2,3\n1,,3\n", "a.csv", "line 3"),
        ("x,y,z\n0,1,0,2,0,3\n", "a.csv", "decimal commas"),
        ("1,0.5,0.1\n2,0.1,0.2\n3,0.7,0.4\n", "a.csv", "index or x"),
        ("azimuth,elevation,radius\n10,20,1\n30,20,1\n", "a.csv", "azimuth"),
        ("x;y\n1.234;0,5\n3,5;1\n", "a.csv", "one decimal"),
        ('<!DOCTYPE a [<!ENTITY e "1">]><a><pos x="&e;" y="0"/></a>', "a.xml", "entities"),
        ("NaN,1,2\n0.5,1,2\n0.7,1,2\n0.9,1,2\n", "a.csv", "line 1"),
        ("#REF!,1,2\n0.5,1,2\n0.7,1,2\n0.9,1,2\n", "a.csv", "line 1"),
        ("x;y\n1.500;-250\n125;2.750\n", "a.csv", "line 2.*thousands"),
        ('x,y\n125,-250\n"1,500",75\n', "a.csv", "line 3.*thousands"),
        ("1.5,(0.2),2\n0.5,(1),2\n0.7,1,2\n", "a.csv", "line 1 has '.0.2"),
        ('name,x,y\n"a\nb",1,2\nc,?,2\n', "a.csv", "line 4"),
        ("", "a.csv", "empty"),
    ],
)
def test_doubtful_tables_name_their_cause(tmp_path, text, name, cause):
    with pytest.raises(ss.InputError, match=f"{name}.*{cause}"):
        ss.read_positions(written(tmp_path, text, name))


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("0,5\n0,25\n2\n", "a.txt"),
        ("Channel;Factor\n1;0,5\n2;0,25\n3;2", "a.csv"),
        ("0.5, 0.25, 2", "a.csv"),
        ('<Calib><pos factor="0.5"/><pos factor="0.25"/><pos factor="2"/></Calib>', "a.xml"),
    ],
)
def test_calibrations(tmp_path, text, name):
    assert ss.read_calibration(written(tmp_path, text, name)).tolist() == [0.5, 0.25, 2]


@pytest.mark.parametrize(
    ("text", "name", "units", "stated"),
    [
        ("x [m],y [m]\n0,0\n20,0\n0,30", "a.csv", None, True),
        ("# in metres\n0 0\n20 0\n0 30", "a.txt", None, True),
        ('{"units": "m", "mics": [[0, 0], [20, 0], [0, 30]]}', "a.json", None, True),
        ('<a><pos x="0" y="0"/><pos x="20" y="0"/><pos x="0" y="30"/></a>', "a.xml", None, True),
        ("x,y\n0,0\n20,0\n0,30", "a.csv", "m", True),
        ("x,y\n0,0\n20,0\n0,30", "a.csv", None, False),
    ],
)
def test_a_stated_unit_is_remembered(tmp_path, text, name, units, stated):
    mics = ss.read_positions(path := written(tmp_path, text, name), units)
    assert mics.tolist() == [[0, 0, 0], [20, 0, 0], [0, 30, 0]]
    assert has_stated_units(mics) == has_stated_units(mics[:2] - mics.mean(axis=0)) == stated
    assert isinstance(mics.max(), float)
    chosen = Take(["a.wav"], {"channels": [1, 2, 3], "mics": path, "units": units}).keywords(4)
    assert has_stated_units(chosen["mics"]) == stated


def test_acoular_s_elements_count_in_document_order_whatever_their_names(tmp_path):
    unlike = ["Point 3", "Center", "Point 1", "Source 2", "Mean"]
    for names in unlike, [f"Point {n}" for n in (3, 1, 5, 2, 4)]:
        entries = [
            f'<pos Name="{name}" x="{x}" y="{y}" z="{z}" factor="{2 + x}"/>'
            for name, (x, y, z) in zip(names, POINTS, strict=True)
        ]
        path = written(tmp_path, f"<a>{''.join(entries)}</a>", "a.xml")
        np.testing.assert_array_equal(ss.read_positions(path), POINTS)
        np.testing.assert_array_equal(ss.read_calibration(path), 2 + POINTS[:, 0])
    with pytest.raises(ss.InputError, match="element 2"):
        ss.read_calibration(written(tmp_path, '<a><pos factor="1"/><pos Name="b"/></a>', "a.xml"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_tables_as_excel_saves_them(tmp_path, encoding):
    (path := tmp_path / "a.csv").write_text("Maße bei 20 °C\r\nx;y\r\n0,5;1\r\n2;3\r\n", encoding)
    assert ss.read_positions(path).tolist() == [[0.5, 1, 0], [2, 3, 0]]
    path.write_text("x [µm];y [µm]\r\n5;1\r\n2;3\r\n", encoding)
    with pytest.raises(ss.InputError, match="µm"):
        ss.read_positions(path)


def test_line_breaks_in_cells_and_spaces_between_thousands(tmp_path):
    text = 'name;"x\r\n[mm]";"y\n[mm]"\n"left\nfront";1\xa0500,5;-250\nright;75;2\u202f000\n'
    found = ss.read_positions(written(tmp_path, text))
    np.testing.assert_allclose(found, [[1.5005, -0.25, 0], [0.075, 2, 0]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("frequency\n0\n500\n1000\n", "name it sinr"),
        ("sinr\n3\nn/a\n5\n", "line 3"),
        ("NaN\n3\n5\n", "line 1"),
        ("3\n5\n#DIV/0!\n", "line 3"),
    ],
)
def test_a_list_with_missing_values_is_refused(tmp_path, text, cause):
    with pytest.raises(ss.InputError, match=cause):
        read_values(written(tmp_path, text), {"sinr"})
