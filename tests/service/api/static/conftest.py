import json
import subprocess
from pathlib import Path

import pytest

import lielearn_service
from tests.programs import require

STATIC = Path(lielearn_service.__file__).parent / "api" / "static"

_PRELUDE = f"""
import assert from "node:assert/strict";
import fs from "node:fs";
import {{ Server }} from "{(STATIC / "lielearn.mjs").as_uri()}";
import {{ openWav, WavWriter }} from "{(STATIC / "voices/wav.mjs").as_uri()}";
import {{ Spectrum }} from "{(STATIC / "voices/spectrum.mjs").as_uri()}";
const load = (name, type = Float32Array) => new type(new Uint8Array(fs.readFileSync(name)).buffer);
const print = (value) => console.log(JSON.stringify(value));
"""


class Node:
    """Runs JavaScript in a test's folder, with the modules imported and keywords as constants."""

    def __init__(self, folder):
        self._folder = folder
        self.processes = []

    def start(self, script, **constants):
        lines = [f"const {name} = {json.dumps(value)};" for name, value in constants.items()]
        source = "\n".join([_PRELUDE, *lines, script])
        command = ["node", "--input-type=module", "--eval", source]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.processes.append(subprocess.Popen(command, cwd=self._folder, text=True, **pipes))
        return self.processes[-1]

    def result(self, process):
        """What the script printed last."""
        lines = process.communicate()[0].splitlines()
        assert process.returncode == 0
        return json.loads(lines[-1]) if lines else None

    def __call__(self, script, **constants):
        return self.result(self.start(script, **constants))


@pytest.fixture
def node(tmp_path):
    require("node")
    runner = Node(tmp_path)
    yield runner
    for process in runner.processes:
        process.kill()
        process.wait()
