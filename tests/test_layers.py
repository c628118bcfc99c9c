"""Imports run down the layers, and each entry point loads only what it needs."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# From the top down. Names on one line do not import each other.
SERVICE = """__main__
    cli
    files server
    api client
    warm_up
    store stream
    history
    checkpoint
    protocol
    config errors logs pcm recording
    __init__"""
LIBRARY = """__init__
    applications estimators
    ica rooms subspace
    optimize tracking
    rules
    geometry
    lanes
    checks compilation online pairing sensors
    arrays linking"""
LAYERS = [
    [f"{package}.{name}" for name in line.split()]
    for package, text in (("lielearn_service", SERVICE), ("lielearn", LIBRARY))
    for line in text.splitlines()
]
DEPTH = {part: depth for depth, layer in enumerate(LAYERS) for part in layer}


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def part_of(name):
    package, *rest = name.split(".")
    part = ".".join([package, *rest[:1]])
    return part if part in DEPTH else f"{package}.__init__"


@pytest.mark.parametrize("package", ["lielearn", "service/lielearn_service"])
def test_imports_run_downwards(package):
    folder = ROOT / package
    paths = sorted(folder.rglob("*.py"))
    assert paths
    for path in paths:
        own = f"{folder.name}.{path.relative_to(folder).parts[0].removesuffix('.py')}"
        assert own in DEPTH, f"{own} needs a place in the layers"
        used = {part_of(name) for name in imported_names(path) if name.startswith("lielearn")}
        upwards = {part for part in used - {own} if DEPTH[part] <= DEPTH[own]}
        assert not upwards, path


WHOLE_SERVER = """
import lielearn_service.cli.serve, lielearn_service.server
from lielearn_service.protocol.tasks import EXAMPLES, parse_settings
for example in EXAMPLES:
    parse_settings(example).build()
"""


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import lielearn", {"numba", "scipy", "sklearn"}),
        ("from lielearn import Separator", {"sklearn", "lielearn_service"}),
        ("from lielearn_service.client import Sessions, connect", {"numba", "fastapi", "sklearn"}),
        (WHOLE_SERVER, {"sklearn"}),
    ],
    ids=["package", "separator", "client", "server"],
)
def test_heavy_libraries_load_only_where_needed(code, unwanted):
    command = [sys.executable, "-c", f"{code}\nimport sys; print(*sys.modules)"]
    loaded = subprocess.check_output(command, text=True).split()
    assert "lielearn" in loaded
    assert not unwanted.intersection(loaded)
