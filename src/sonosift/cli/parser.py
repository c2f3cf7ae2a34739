"""An argument parser whose options take values that start with a minus."""

import argparse
import sys
from collections.abc import Iterable
from typing import Any, NoReturn

from sonosift.text import printable


class Parser(argparse.ArgumentParser):
    """Reads `--at -0.5,1,0` as `--at=-0.5,1,0`, where argparse would see a second option."""

    def parse_known_args(self, args: Iterable[str] | None = None, namespace: Any = None) -> Any:
        words: list[str] = []
        for word in sys.argv[1:] if args is None else args:
            if words and "--" not in words and self._is_value(word) and self._wants(words[-1]):
                words[-1] += f"={word}"
            else:
                words.append(word)
        return super().parse_known_args(words, namespace)

    def error(self, message: str) -> NoReturn:
        super().error(printable(message))

    def _is_value(self, word: str) -> bool:
        return word[:1] == "-" and word[:2] != "--" and word not in self._option_string_actions

    def _wants(self, word: str) -> bool:
        """Whether `word` is an option, perhaps abbreviated, that cannot do without a value."""
        known = self._option_string_actions
        names = [word] if word in known else [n for n in known if word[2:] and n.startswith(word)]
        return len(names) == 1 and known[names[0]].nargs in (None, "+")
