"""What a server does before it is ready: prepare its kernels, and learn how fast it is."""

from collections import deque
from time import thread_time

import numpy as np

from lielearn_service import pcm
from lielearn_service.protocol import parse_settings
from lielearn_service.protocol.tasks import EXAMPLES
from lielearn_service.recording import load_recording
from lielearn_service.stream import Stream


def warm_up() -> None:
    """Compile, or load from the cache, the kernels that each task's examples use."""
    random = np.random.default_rng(0)
    for example in EXAMPLES:
        settings = parse_settings(example)
        if settings.task == "separate":  # some kernels run only once two talkers are found
            samples = load_recording().mixture[:64000]
        else:
            samples = random.laplace(scale=0.05, size=(24000, settings.channels))
        stream = Stream(settings)
        deque(stream.feed(pcm.encode(samples, settings.encoding)[0]), 0)
        stream.finish()
        restored = Stream(settings, stream.history.latest)
        deque(restored.feed(pcm.encode(samples[:12000], settings.encoding)[0]), 0)


def separation_cost() -> float:
    """Seconds of this processor for each sample and channel, once a separator is past its start."""
    settings = parse_settings(next(each for each in EXAMPLES if each["task"] == "separate"))
    stream, costs = Stream(settings), []
    for part in np.array_split(load_recording().mixture, 4):
        messages = [pcm.encode(each, settings.encoding)[0] for each in np.array_split(part, 150)]
        began = thread_time()
        for message in messages:
            deque(stream.feed(message), 0)
        costs.append((thread_time() - began) / part.size)
    return min(costs)
