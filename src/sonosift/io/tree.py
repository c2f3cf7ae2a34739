"""Nested plain data in HDF5: arrays as datasets, single values as JSON, the rest as groups."""

import json
from collections.abc import Mapping
from typing import Any

import h5py
import numpy as np

from sonosift.io.versioned import store_array

TYPE = "@type"  # the attribute that says what a group holds; no member can have this name


def store_tree(group: h5py.Group, name: str, value: Any) -> None:
    """Store `value`, made of mappings, sequences, arrays and single values, as `name`."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, np.ndarray):
        store_array(group, name, value)
    elif isinstance(value, Mapping):
        _store_members(group, name, "dict", value)
    elif isinstance(value, tuple | list):
        members = {str(index): item for index, item in enumerate(value)}
        _store_members(group, name, "tuple" if isinstance(value, tuple) else "list", members)
    else:
        group.attrs[name] = json.dumps(value)


def _store_members(group: h5py.Group, name: str, kind: str, members: Mapping[str, Any]) -> None:
    child = group.create_group(name, track_order=True)
    child.attrs[TYPE] = kind
    for key, member in members.items():
        store_tree(child, key, member)


def load_tree(item: h5py.Group | h5py.Dataset) -> Any:
    """What `store_tree` stored. A group of any other type is a mapping, so no class is built."""
    if isinstance(item, h5py.Dataset):
        return np.asarray(item[()])
    kind = item.attrs[TYPE]
    members = {name: json.loads(text) for name, text in item.attrs.items() if name != TYPE}
    members |= {name: load_tree(child) for name, child in item.items()}
    if kind not in ("tuple", "list"):
        return members
    items = [members[str(index)] for index in range(len(members))]
    return tuple(items) if kind == "tuple" else items
