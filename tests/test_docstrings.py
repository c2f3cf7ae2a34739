"""Every public name explains itself."""

import inspect
from functools import cached_property

import pytest

import sonosift as ss


def public(owner):
    return {name: getattr(owner, name) for name in dir(owner) if not name.startswith("_")}


def is_ours(item):
    return inspect.isroutine(item) and str(getattr(item, "__module__", "")).startswith("sonosift")


@pytest.mark.parametrize("module", [ss, ss.rtf, ss.solvers, ss.simulate], ids=lambda m: m.__name__)
def test_public_names_give_their_parameters_and_results(module):
    items = public(module)
    for name, item in list(items.items()):
        if inspect.isclass(item):
            assert item.__doc__, name
            items |= {f"{name}.{key}": member for key, member in public(item).items()}
    for name, item in items.items():
        if isinstance(item, property | cached_property):
            assert inspect.getdoc(item), name
        elif is_ours(item):
            text, signature = inspect.getdoc(item), inspect.signature(item)
            assert text, name
            if signature.parameters.keys() - {"self"}:
                assert "Parameters\n" in text, name
                assert "Returns\n" in text or signature.return_annotation is None, name
