import copy
import importlib
from dataclasses import replace
from functools import cache

import pytest

from lielearn import Separator
from tests.rooms.signals import MIXTURE, RATE


@pytest.fixture(scope="session")
def trained():
    """Make separators that have heard the recording once: `trained(latency_ms=8)`."""

    @cache
    def original(latency_ms):
        separator = Separator(4, 2, RATE, latency_ms)
        separator.process(MIXTURE)
        return separator

    return lambda latency_ms=128: copy.deepcopy(original(latency_ms))


@pytest.fixture(scope="session")
def scene(shared):
    """Real speech in a simulated room, of a kind that the yardsticks name: `scene("meeting")`."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(shared / "yardsticks")
        scenes = importlib.import_module("room_scenes")
    return lambda name, **changes: scenes.scene(replace(scenes.SETTINGS[name], **changes), 100)
