"""Drive a learner, here or on a server, with a source's blocks."""

import logging
from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain

import numpy as np

from lielearn.arrays import Array
from lielearn.online import OnlineLearner
from lielearn_service.files.source import Block, Source
from lielearn_service.recording import load_recording
lazy from lielearn.rooms import Separator
lazy from lielearn_service.client.blocking import BlockingStream

logger = logging.getLogger(__name__)

OPENING_SECONDS = 20


def aligned(
    blocks: Iterator[Block],
    process: Callable[[Array], Array],
    flush: Callable[[], Array],
    latency: int,
) -> Iterator[Block]:
    """Output that matches its input sample for sample. Labels are for a latency of 0."""
    early = latency
    for samples, labels in blocks:
        output = process(samples)
        yield Block(output[early:], labels)
        early = max(0, early - len(output))
    yield Block(flush()[early:])


def run_learner(learner: OnlineLearner, blocks: Iterator[Block]) -> Iterator[Block]:
    """The learner's aligned output, with a warning for each fault that it finds in the input."""
    reported: set[str] = set()
    for block in aligned(blocks, learner.process, learner.flush, learner.latency):
        for code, message in learner.conditions().items():
            if code not in reported:
                reported.add(code)
                logger.warning("%s", message)
        yield block


def run_remote(remote: BlockingStream, blocks: Iterator[Block], ahead: int) -> Iterator[Block]:
    """A server's aligned output. It is sent `ahead` blocks early, so that it need not wait."""
    spare = np.empty((0, 0))

    def sent() -> Iterator[Block]:
        waiting: deque[Block] = deque()
        for block in blocks:
            remote.send(block.samples)
            waiting.append(block)
            if len(waiting) > ahead:
                yield waiting.popleft()
        yield from waiting

    def reply_to(samples: Array) -> Array:
        nonlocal spare
        while len(spare) < len(samples):
            spare = np.concatenate([spare, remote.receive()]) if len(spare) else remote.receive()
        reply, spare = spare[: len(samples)], spare[len(samples) :]
        return reply

    return aligned(sent(), reply_to, remote.finish, remote.latency)


def rehearse(separator: Separator, blocks: Iterator[Block], sample_rate: int) -> Iterator[Block]:
    """Learn from the opening seconds, then yield every block from the start."""
    opening, left = [], OPENING_SECONDS * sample_rate
    for block in blocks:
        opening.append(block)
        separator.process(block.samples[:left])
        if (left := left - len(block.samples)) <= 0:
            break
    separator.rewind()
    yield from chain(opening, blocks)


def warm_up(learner: OnlineLearner, source: Source) -> None:
    """Load or compile the kernels with a spare learner, before a device starts to record."""
    speech = load_recording().mixture[:48000]  # some kernels run only once two talkers are found
    speech = speech.repeat(max(1, (source.sample_rate or 0) // 16000), axis=0)
    hiss = np.random.default_rng(0).laplace(0, 1e-4, (len(speech), source.channels))
    learner.process((speech[:, np.arange(source.channels) % 4] + hiss).astype(np.float32))


def require_finite(
    blocks: Iterator[Block],
    source: Source,
    *,
    may_miss: bool = False,
    select: list[int] | None = None,
) -> Iterator[Block]:
    """Refuse infinities, and NaN unless values `may_miss`, saying where the first one is."""
    position = 0
    for block in blocks:
        bad = np.isinf(block.samples) if may_miss else ~np.isfinite(block.samples)
        if select:
            bad[:, np.setdiff1d(range(source.channels), select)] = False
        if bad.any():
            row, column = np.argwhere(bad)[0]
            fault = "infinite" if np.isinf(block.samples[row, column]) else "missing"
            raise ValueError(
                f"{source.name}: {source.channel_names[column]!r} is {fault} at sample "
                f"{position + row}; fill it in, or leave that channel out with --select"
            )
        position += len(block.samples)
        yield block
