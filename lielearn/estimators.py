"""scikit-learn faces for subspace tracking and online ICA."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_array, validate_data

from lielearn.arrays import Array
from lielearn.ica import Unmixer
from lielearn.online import LearnerName
from lielearn.subspace import Tracker
from lielearn.tracking.settings import Step


class _Face[Core: (Tracker, Unmixer)](
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    BaseEstimator,  # type: ignore[misc]
):
    """Builds its core, `core_`, from the first batch, which sets the width and the field."""

    core_: Core
    n_components: int | None
    step: Step | None
    _allow_nan: ClassVar[bool]

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Start afresh, and learn from the rows of X in order.

        A table too short to settle on is then gone over again, shuffled, until it is long enough.
        """
        if "core_" in vars(self):
            del self.core_
        samples = self._learnable(X, least=1)
        self.core_.learn(samples)
        shuffle, block = np.random.default_rng(0x5EED), self.core_.block
        wanted = max(128 * block, 2 * getattr(self.core_, "warm_up", 0))
        if len(samples) < wanted:
            for _ in range(wanted // len(samples)):
                self.core_.learn(shuffle.permutation(samples))
        return self

    def partial_fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn from any number of rows. An incomplete block waits for the rest."""
        samples = self._learnable(X)
        self.core_.learn(samples)
        return self

    def process(self, X: ArrayLike) -> Array:
        """Learn, and return each row's `output` by the model of the last completed block."""
        samples = self._learnable(X)
        return self.core_.process(samples)

    def transform(self, X: ArrayLike) -> Array:
        """Each row's components by the present model, with no learning."""
        return self._core.transform(self._table(X))

    def inverse_transform(self, X: ArrayLike) -> Array:
        """The rows that have these components."""
        core, components = self._core, np.asarray(X)
        if components.ndim != 2 or components.shape[1] != core.n_components:
            raise ValueError(f"X must be (n, {core.n_components}), not {components.shape}")
        return core.inverse_transform(components)

    def metrics(self) -> dict[str, Any]:
        """The core's readings: energies, memory, alarm and more."""
        return self._core.metrics()

    def set_params(self, **params: Any) -> Self:
        """Those that a core can `configure` reach a running stream; others wait for `fit`."""
        before = self.get_params(deep=False)
        super().set_params(**params)
        if "core_" in vars(self) and (self.step is not None) == self.core_.textbook:
            live = self.core_.configurable & before.keys()
            if (self.n_components or self.core_.n_channels) != self.core_.n_components:
                live -= {"remove"}  # it numbers the components of the next fit
            try:
                self.core_.configure(**{name: getattr(self, name) for name in live})
            except ValueError:
                super().set_params(**before)
                raise
        return self

    @property
    def components_(self) -> Array:
        return self._core.components

    @property
    def mean_(self) -> Array:
        return self._core.mean

    @property
    def n_components_(self) -> int:
        return self._core.n_components

    _n_features_out = n_components_

    @property
    def _core(self) -> Core:
        try:
            return self.core_
        except AttributeError:
            raise NotFittedError(f"this {type(self).__name__} has seen no data yet") from None

    def _build(self, n_channels: int, n_components: int, **settings: Any) -> Core:
        raise NotImplementedError

    def _learnable(self, X: ArrayLike, least: int = 0) -> Array:
        """The table, with a core ready for it."""
        if "core_" in vars(self):
            return self._table(X)
        samples = self._table(X, reset=True, least=least)
        settings = self.get_params(deep=False)
        count, width = settings.pop("n_components"), samples.shape[1]
        if isinstance(count, int) and count > width:
            raise ValueError(f"n_components={count} must be at most n_features={width}")
        count = width if count is None else count
        self.core_ = self._build(width, count, dtype=samples.dtype.name, **settings)
        return samples

    def _table(self, X: Any, reset: bool = False, least: int = 0) -> Array:
        # scikit-learn's checks take longer than learning from a small batch does.
        plain = type(X) is np.ndarray and not reset and "feature_names_in_" not in vars(self)
        if plain and X.dtype == self.core_.dtype and X.shape[1:] == (self.core_.n_channels,):
            return X  # type: ignore[no-any-return]
        limits = {"ensure_all_finite": False, "ensure_min_samples": least}
        table = np.asarray(X)
        if np.iscomplexobj(table):  # which scikit-learn refuses
            check_array(table.real, estimator=self, **limits)
        else:
            table = check_array(X, dtype=[np.float64, np.float32], estimator=self, **limits)
        validate_data(self, X, reset=reset, skip_check_array=True)
        return table

    def __sklearn_is_fitted__(self) -> bool:
        return "core_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self._allow_nan
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


class SubspaceTracker(_Face[Tracker]):
    """Tracks the principal or minor subspace of a stream, with nothing to tune.

    The parameters are those of `lielearn.subspace.Tracker`; `n_components=None` keeps them all.
    `components_` holds orthonormal eigenvectors, ordered by `explained_variance_`.
    """

    _allow_nan = True

    def __init__(
        self,
        n_components: int | None = None,
        *,
        learner: LearnerName = "auto",
        output: str = "projections",
        subspace: str = "principal",
        center: bool = True,
        standardize: bool = False,
        basis: ArrayLike | None = None,
        memory: float | None = None,
        block: int | None = None,
        step: Step | None = None,
        viscosity: float | None = None,
        mobility: float | None = None,
        force: float | None = None,
    ) -> None:
        self.n_components, self.learner, self.output = n_components, learner, output
        self.subspace, self.center, self.standardize = subspace, center, standardize
        self.basis, self.memory, self.block, self.step = basis, memory, block, step
        self.viscosity, self.mobility, self.force = viscosity, mobility, force

    @property
    def explained_variance_(self) -> Array:
        return self._core.variances

    @property
    def explained_variance_ratio_(self) -> Array:
        return self._core.variance_ratios

    @property
    def scale_(self) -> Array:
        return self._core.scale

    @property
    def rank_(self) -> int:
        return self._core.rank

    def residual_energy(self, X: ArrayLike) -> Array:
        """Each row's energy outside the subspace: a score for anomalies."""
        return self._core.residual_energy(self._table(X))

    def _build(self, n_channels: int, n_components: int, **settings: Any) -> Tracker:
        return Tracker(n_channels, n_components, **settings)


class OnlineICA(_Face[Unmixer]):
    """Unmixes a stream into independent sources, with nothing to tune.

    The parameters are those of `lielearn.ica.Unmixer`; `n_components=None` keeps them all.
    Sources are `(X - mean_) @ components_.T`, and `mixing_` holds their patterns.
    """

    _allow_nan = False

    def __init__(
        self,
        n_components: int | None = None,
        *,
        learner: LearnerName = "auto",
        output: str = "sources",
        remove: ArrayLike = (),
        center: bool = True,
        memory: float | None = None,
        block: int | None = None,
        step: Step | None = None,
        viscosity: float | None = None,
        mobility: float | None = None,
        force: float | None = None,
    ) -> None:
        self.n_components, self.learner, self.output = n_components, learner, output
        self.remove, self.center, self.memory, self.block = remove, center, memory, block
        self.step, self.viscosity, self.mobility, self.force = step, viscosity, mobility, force

    @property
    def mixing_(self) -> Array:
        return self._core.mixing

    @property
    def rank_(self) -> int:
        return self._core.rank

    def _build(self, n_channels: int, n_components: int, **settings: Any) -> Unmixer:
        return Unmixer(n_channels, n_components, **settings)
