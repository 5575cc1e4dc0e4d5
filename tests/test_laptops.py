"""Conditions of other people's machines, each simulated."""

import os
import subprocess
import sys


def test_loops_compile_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "__pycache__").touch()  # a file in a folder's place stops even root
    loops = "".join(f"@compiled()\ndef {name}(x):\n    return x + 1\n" for name in "fg")
    (tmp_path / "loops.py").write_text(f"from hsinb.core.compiled import compiled\n{loops}print(f(1), g(2))")
    env = os.environ | dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "__pycache__"))
    done = subprocess.run([sys.executable, tmp_path / "loops.py"], env=env, capture_output=True, text=True)
    assert done.stdout == "2 3\n"
    assert done.stderr.count("Set NUMBA_CACHE_DIR") == 1 or os.name == "nt"  # there the user's folder cannot be hidden
