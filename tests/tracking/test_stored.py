"""Stored format 1. A change here needs a migration of the checkpoints that users hold."""

import pytest

from lielearn.ica import Unmixer
from lielearn.subspace import Tracker
from tests.tracking.streams import mixture


def under(prefix, names):
    return {f"{prefix}.{name}" for name in names.split()}


def body(prefix):
    dials = under(f"{prefix}.dials", "memory age power chance")
    return under(prefix, "point velocity trend slope previous") | dials


def pair(own):
    sides = ("pair.light", "pair.heavy")
    return {"pair.lead"}.union(*(body(f"{side}.body") | under(side, own) for side in sides))


SHARED = (
    {"position"}
    | under("intake", "mean mean_weight gain variance variance_weight")
    | under("intake.gauges", "spikes samples level run offset shifts faded")
    | under("alarm", "count last blocks calm usual spread")
)
SUBSPACE = under("published", "basis fit.total fit.outside") | body("published.spread")
ICA = under("model", "frame mixing filters slots covariance moments") | under(
    "model.health", "floor explained strays faint stale provisional doubt contrast"
)
SEQUENTIAL = "point velocity owed samples"
TEXTBOOK = {"learner": "mec", "step": 0.1}


@pytest.mark.parametrize(
    ("task", "settings", "keys"),
    [
        (
            Tracker,
            {},
            SUBSPACE
            | pair("inertia whitener lags hearing.blocks hearing.quiet hearing.echo")
            | {"pair.covariance"},
        ),
        (Tracker, TEXTBOOK, SUBSPACE | under("textbook", SEQUENTIAL)),
        (Unmixer, {}, ICA | pair("score.moments score.pseudo")),
        (Unmixer, TEXTBOOK, ICA | {"textbook.whitener"} | under("textbook.body", SEQUENTIAL)),
    ],
)
def test_the_keys_and_types_are_those_of_format_one(task, settings, keys):
    state = task(4, 2, dtype="complex64", **settings).state()
    assert state.keys() == SHARED | keys
    assert {value.dtype.name for value in state.values()} == {"int64", "float64", "complex128"}


def test_an_unmixers_former_model_is_stored_beside_the_present_one_and_may_be_absent():
    first, second, (x, _) = Unmixer(4, 4), Unmixer(4, 4), mixture(0)
    blank = first.state().keys()
    first.learn(x[:1024])
    state = first.state()
    fitted = {key for key in blank if not key.startswith(("position", "alarm."))}
    assert state.keys() == blank | {f"former.{key}" for key in fitted}
    second.restore({key: state[key] for key in blank})
    assert (second.process(x[1024:]) == first.process(x[1024:])).all()
    assert second.state().keys() == state.keys()
