import os

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from deblur_cli.commands.group import deblur as group

# Some tests load ONNX Runtime themselves, before the package can turn its telemetry off.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture
def deblur(tmp_path, monkeypatch):
    """Run the command in this process, in `tmp_path`. Gives exit_code, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    threads = cv2.getNumThreads()

    def run(*args, stdin=None):
        words = [str(arg) for arg in args]
        return CliRunner().invoke(group, words, input=stdin, catch_exceptions=False)

    yield run
    cv2.setNumThreads(threads)


@pytest.fixture(scope="session")
def photograph():
    """A sharp 192x256 colour photograph, float32. Do not write to it."""
    from skimage import data

    return (data.astronaut()[30:222, 120:376] / 255).astype(np.float32)
