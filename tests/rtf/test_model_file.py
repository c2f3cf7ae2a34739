import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import sonosift as ss

VERSION_1 = Path(__file__).parents[1] / "stored" / "model-1.h5"


def test_a_model_of_version_1_is_written_back_as_it_was(tmp_path):
    ss.save_model(ss.load_model(VERSION_1), tmp_path / "again.h5")
    with h5py.File(VERSION_1) as old, h5py.File(tmp_path / "again.h5") as new:
        assert dict(new.attrs) | {"written_by": ""} == dict(old.attrs) | {"written_by": ""}
        assert set(new) == set(old)
        for name in old:
            np.testing.assert_array_equal(new[name][()], old[name][()], strict=True)


@pytest.mark.parametrize("name", ["relative_ir", "descriptions", "dictionary", "positions"])
@pytest.mark.parametrize("part", [np.s_[1:], 0])
def test_parts_that_do_not_fit_together_are_refused(tmp_path, name, part):
    path = shutil.copyfile(VERSION_1, tmp_path / "model.h5")
    with h5py.File(path, "r+") as file:
        values = file[name][()]
        del file[name]
        file[name] = values[part]
    with pytest.raises(ss.InputError, match="damaged"):
        ss.load_model(path)
