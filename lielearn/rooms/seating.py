"""Which output each talker has, and which source."""

from collections.abc import Sequence

import numpy as np

from lielearn.pairing import match
from lielearn.rooms.directions import Compass, seating_costs
from lielearn.rooms.roster import Roster
from lielearn.rooms.routing import Routing

# In hops of 32 ms.
PATIENCE = 64  # before sound without onsets is separated all the same
CROWDING = 288  # between the first two arrivals, for there to be perhaps more
RESEAT_EVERY = 16
LOYALTY = 5  # degrees by which another seat must be better: enough not to dither


class Seating:
    """`seats` and `sources` have an entry for each of the roster's places."""

    routing: Routing

    def __init__(self, roster: Roster, compass: Compass | None) -> None:
        self._roster, self._compass = roster, compass
        self.seats = list(range(roster.sources))
        self.sources = list(range(roster.sources))
        self.directions: Sequence[float | None] | None = None
        self.can_locate = True  # False when the roster's patterns are of other pairs
        self._open = [False] * roster.sources  # the places whose outputs are in use
        self._azimuths: list[float | None] | None = None
        self._reseated_at = 0
        self._own: list[int] = []

    def follow(self, hops: int, microphones: int, separating: bool) -> None:
        """Pair talkers with sources, and decide whose outputs are open."""
        roster, was_open = self._roster, self._open
        # The first vacancy gets the likeliest source.
        vacant = [-1 / (1 + weight) for weight in roster.unexplained[:-1]]
        self.sources = match([p.affinity if p.present else vacant for p in roster.places])
        self._open = [place.present for place in roster.places]
        ages = sorted([talker.age for talker in roster.talkers], reverse=True)
        if not ages:
            self._open = [hops > PATIENCE] * roster.sources
        elif roster.sources > len(ages) >= max(2, microphones) and ages[0] - ages[1] < CROWDING:
            # With a talker for each microphone, one more cannot be told from their echoes.
            self._open[self._open.index(False)] = True
        if not separating:
            first = [*self._open, True].index(True) % roster.sources
            self._open = [row == first for row in range(roster.sources)]
        if self._open != was_open or hops >= self._reseated_at + RESEAT_EVERY:
            self._azimuths, self._reseated_at = None, hops
            self.reseat()
        else:
            self._route()

    def reseat(self) -> None:
        """Move talkers to the outputs whose `directions` suit them."""
        if self.directions is not None and self._roster.talkers:
            costs = seating_costs(self.azimuths(), self.directions)
            costs[np.arange(len(costs)), self.seats] -= LOYALTY
            self.seats = match((-costs).tolist())
        self._route()

    def azimuths(self) -> list[float | None]:
        """Degrees for each place, None if it is vacant."""
        if self._azimuths is None:
            patterns, compass = self._roster.patterns, self._compass
            self._azimuths = [
                compass.azimuth(patterns.means[j] * patterns.usable[:, None], patterns.mass[j])
                if compass and place.present and self.can_locate
                else None
                for j, place in enumerate(self._roster.places)
            ]
        return self._azimuths

    def places(self) -> list[int]:
        """The place of each output."""
        return [self.seats.index(output) for output in range(len(self.seats))]

    def _route(self) -> None:
        places = self.places()
        own = [self.sources[place] if self._open[place] else -1 for place in places]
        if own == self._own and -1 not in own:  # affinity matters only to a spare source
            return
        self._own = own
        affinity = np.array([self._roster.places[place].affinity for place in places], np.float32)
        self.routing = Routing(own, affinity)
