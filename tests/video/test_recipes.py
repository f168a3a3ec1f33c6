import os
import re
import subprocess
import sys
from pathlib import Path

import av
import pytest


@pytest.mark.slow
def test_the_recipes_give_the_right_pictures(tmp_path):
    # torchcodec brings no FFmpeg, so it is given PyAV's under the usual names.
    bundled = Path(av.__file__).parents[1] / "av.libs"
    for library in bundled.iterdir():
        (tmp_path / re.sub(r"-\w+(\.so\.\d+).*", r"\1", library.name)).symlink_to(library)
    paths = {"LD_LIBRARY_PATH": [tmp_path, bundled], "PYTHONPATH": [Path(__file__).parents[2]]}
    variables = {
        name: os.pathsep.join([*map(str, first), *filter(None, [os.environ.get(name)])])
        for name, first in paths.items()
    }
    command = [sys.executable, "-W", "error::UserWarning", "-m", "tests.video.recipes"]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "done\n"), done.stderr
