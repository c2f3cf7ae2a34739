"""What users type: odd numbers, leading minuses, and text that is not plain."""

import argparse
import importlib
import json
import os
import shutil
from pathlib import Path

import pytest

from sonosift.cli import COMMANDS, main
from sonosift.cli.parser import Parser
from sonosift.text import printable

SEARCH = "--mics mics.csv --region x=-1.8:1.8,y=-3:-0.2 --band 300:900"


def parser_of(command):
    parser = Parser()
    importlib.import_module(f"sonosift.cli.{command}").configure(parser)
    return parser


def options_of(parser):
    for action in parser._actions:
        yield action
        if isinstance(action.choices, dict):
            for inner in action.choices.values():
                yield from options_of(inner)


@pytest.mark.parametrize(
    ("command", "words", "name", "value"),
    [
        ("predict", "d --at -0.5,1,0;-1,1,0", "at", "-0.5,1,0;-1,1,0"),
        ("decompose", "t --mach -0.1,0,0", "mach", [-0.1, 0, 0]),
        ("decompose", "t --corn -1,-1,0", "corner", [-1, -1, 0]),
        ("decompose", "t --noise-db -2e1", "noise_db", -20),
        ("batch", "t --sector -odd:x=0:1", "sector", ["-odd:x=0:1"]),
        ("rtf", "estimate t --threshold -1e1", "threshold", -10),
        ("enhance", "t --report", "report", True),
    ],
)
def test_values_may_start_with_a_minus(command, words, name, value):
    arguments = parser_of(command).parse_args([*words.split(), "-o", "-out"])
    assert (getattr(arguments, name), arguments.output) == (value, Path("-out"))


def test_an_option_is_no_value(capsys):
    with pytest.raises(SystemExit):
        main(["decompose", "t", "--mics", "-o", "out"])
    assert "--mics: expected one argument" in capsys.readouterr().err


@pytest.mark.parametrize("command", COMMANDS)
def test_no_option_takes_a_number_that_is_not_finite_or_is_absurd(command):
    for option in options_of(parser_of(command)):
        if option.type not in (None, Path) and not option.choices:
            for text in ("nan", "inf", "-inf", "1e300", "-1e300", "9" * 50, "nan:1", "inf:"):
                with pytest.raises(argparse.ArgumentTypeError):
                    option.type(text)


@pytest.mark.parametrize(
    "line",
    [
        "predict d --at 0,1,0 --picture nan",
        "rtf learn ir.npz --seed=-1",
        "track t --window 0",
        "enhance t --rate 1e-9",
        "decompose t --region x=0:1e300",
    ],
)
def test_a_bad_number_is_named(line, capsys):
    with pytest.raises(SystemExit, match="2"):
        main([*line.split(), "-o", "out"])
    assert "number from" in capsys.readouterr().err


def test_printable_keeps_ordinary_text():
    assert printable("Größe 話者 ± 1\xa0m") == "Größe 話者 ± 1\xa0m"
    assert printable("a\x1b[2J\n\x9b\u202e\udce9") == r"a\x1b[2J\n\x9b\u202e\xe9"


def test_odd_names_stay_text_everywhere(small, run):
    odd = os.fsdecode(b"caf\xe9\x1b[2J\x07")
    shutil.copy("mics.csv", f"{odd}.csv")
    printed = [
        run(f"decompose take.wav {SEARCH} --mics {odd}.csv --sector {odd}:x=0:2 -o {odd}"),
        run(f"batch {odd}.wav {SEARCH} -o campaign", 2),
        run(f"inspect {odd}.npz", 2),
        *(run(f"rtf learn ir.npz --iterations 1 -o {odd}.h5") for _ in range(2)),
    ]
    for out, err in printed:
        assert r"caf\xe9\x1b[2J\x07" in out + err and (out + err).replace("\n", "").isprintable()
    record = json.loads(Path(odd, "sources.json").read_bytes())
    assert list(record["sectors"]) == ["caf\\xe9\x1b[2J\x07"]
    for name in ("bands.csv", "report.html", "sources.json"):
        text = Path(odd, name).read_text("utf-8")
        assert "\\xe9" in text and "udce9" not in text


def test_no_home_is_needed(small, spawn):
    folders = ("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME")
    nowhere = dict.fromkeys(folders, Path("take.wav/home").absolute()) | {"MPLCONFIGDIR": ""}
    words = ["-m", "sonosift", "inspect", "take.wav", "-o", "levels.png"]
    assert spawn(*words, env=nowhere).wait() == 0 and Path("levels.png").exists()
