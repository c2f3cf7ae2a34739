import subprocess
import sys

# Code given with -c has no file, so Numba finds no place for its cache, as on a read-only install.
PROGRAM = "from sonosift.compiled import kernel; print(kernel(lambda x: 2 * x)(21))"


def test_a_kernel_runs_where_nothing_can_be_cached():
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], text=True) == "42\n"
