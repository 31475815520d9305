"""ONNX Runtime reads its telemetry switch once, as it loads. tests/full has every route."""

import os
import subprocess
import sys
from pathlib import Path


def test_telemetry_is_off_before_the_library_loads(tmp_path):
    stand_in = "import os\nprint(os.environ['ORT_DISABLE_TELEMETRY'])\nraise SystemExit"
    (tmp_path / "onnxruntime.py").write_text(stand_in)
    folders = os.pathsep.join(map(str, (tmp_path, Path(__file__).parents[1])))
    environment = os.environ | {"PYTHONPATH": folders, "ORT_DISABLE_TELEMETRY": "0"}
    program = "from deblur_cli.networks.runtime import run_network; run_network('kernel')"
    assert subprocess.check_output([sys.executable, "-c", program], env=environment).strip() == b"1"
