"""What each stream costs, and whether there is room for another."""

from dataclasses import dataclass
from time import monotonic

from lielearn_service.config import MEBIBYTE, Config
from lielearn_service.errors import ServiceError
from lielearn_service.protocol import Settings

FULL = 0.85  # of a core: beyond this, queues make every stream late

_TRANSPORT_SECONDS = 50e-6  # per message, spent outside the stream's own code
_MESSAGE_COPIES = 4  # as received, decoded, processed and encoded
_UNPACED_SHARE = 0.05  # the most that is held for a stream whose real-time rate is unknown
# Until a kind of stream has been measured, it is taken to cost as separation does. Otherwise a
# burst of them would all get in.
_CROWDING = 2  # a served stream among many, out of the cache, over a lone one in the library
_LARGEST_GUESS = 0.1


@dataclass(eq=False)
class Usage:
    """One socket's running totals. Times are the CPU's, so a busy machine does not raise them."""

    memory: int = MEBIBYTE
    largest_message: int = 0
    cpu_seconds: float = 0.0
    messages: int = 0
    threaded: bool = False
    demand: float | None = None  # the share of a core needed to keep up, once known
    guess: float = 0.0
    kind: tuple[object, ...] = ()
    _mark: tuple[float, float, int] | None = None

    def measure(self, position: int, sample_rate: float | None) -> None:
        """Update `demand` from what was done since the last call."""
        spent = self.cpu_seconds + self.messages * _TRANSPORT_SECONDS
        before, self._mark = self._mark, (monotonic(), spent, position)
        if before is None:
            return
        seconds, cost = self._mark[0] - before[0], spent - before[1]
        # A file sent at full speed takes all that is spare, but needs only its real-time share.
        if sample_rate:
            share = cost / max(seconds, (position - before[2]) / sample_rate)
        else:
            share = min(cost / seconds, _UNPACED_SHARE)
        self.demand = share if self.demand is None else (self.demand + share) / 2


class Capacity:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._usages: set[Usage] = set()
        self.separation_cost = 1.3e-7  # seconds a sample and channel, until the warm-up times it

    def check_size(self, settings: Settings) -> None:
        needed, limit = settings.footprint // MEBIBYTE, self._config.max_memory_mb
        if needed >= limit:
            message = f"these settings need about {needed} MiB, and the server's limit is {limit}"
            raise ServiceError("too_large", message)

    def admit(self) -> Usage:
        """Take a place, to be given back by `release`."""
        if len(self._usages) >= self._config.max_streams:
            raise _full(f"it has its limit of {self._config.max_streams} streams")
        self._check_load()
        usage = Usage()
        self._usages.add(usage)
        return usage

    def release(self, usage: Usage) -> None:
        self._usages.discard(usage)

    def reserve_learner(self, usage: Usage, settings: Settings) -> None:
        self.check_size(settings)
        if not usage.kind:
            self._check_load()  # again, as others may have been admitted meanwhile
        self._reserve(usage, settings.footprint)
        values_a_second = settings.channels * (settings.sample_rate or 0)
        usage.guess = min(_CROWDING * self.separation_cost * values_a_second, _LARGEST_GUESS)
        usage.kind = (settings.task, settings.footprint, settings.sample_rate)

    def reserve_message(self, usage: Usage, size: int) -> None:
        self._reserve(usage, _MESSAGE_COPIES * (size - usage.largest_message))
        usage.largest_message = size

    def load(self) -> float:
        """1 when full. Cheap streams share the event loop's one core; costly ones have them all."""
        known = {usage.kind: usage.demand for usage in self._usages if usage.demand is not None}
        on_loop = total = 0.0
        for usage in self._usages:
            demand = known.get(usage.kind, usage.guess) if usage.demand is None else usage.demand
            total += demand
            on_loop += 0.0 if usage.threaded else demand
        return max(on_loop, total / self._config.cores) / FULL

    def _check_load(self) -> None:
        if self.load() >= 1:
            raise _full("its streams need all of its processor time")

    def _reserve(self, usage: Usage, size: int) -> None:
        limit = self._config.max_memory_mb
        if size + sum(other.memory for other in self._usages) > limit * MEBIBYTE:
            raise _full(f"its streams hold its limit of {limit} MiB")
        usage.memory += size


def _full(cause: str) -> ServiceError:
    return ServiceError("server_full", f"the server is full: {cause}")
