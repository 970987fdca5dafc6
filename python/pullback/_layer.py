"""One layer of a result."""

import enum
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pullback import _native
from pullback._arguments import Array


class Status(enum.IntEnum):
    """Whether a point can be trusted. Where it cannot, its curvature is NaN.

    The metric stays, unless it is lost too.
    """

    OK = 0
    SINGULAR = 1
    """The metric is singular here, or on part of this point's window."""
    ROUNDING = 2
    """Rounding has eaten the digits."""
    OVERFLOW = 3
    """The network overflowed or gave NaN."""
    KINKED = 4
    """The layer has kinks, and is not a surface on a grid on which to average them."""
    INDEFINITE = 5
    """A fit's metric, which is a product of two noisy halves, is not positive definite."""
    UNSUPPORTED = 6
    """A fit has no trials nearby, or too few conditions for a second derivative."""
    UNRESOLVED = 7
    """The grid is too coarse to average the curvature, or to blur the layer, under this window."""
    JUMP = 8
    """The layer's values jump within a cell of this point, or on part of its window."""
    UNDERSAMPLED = 9
    """A fit's tuning is too sharp for the conditions sampled, so its metric is in doubt too."""
    UNTUNED = 10
    """A fit found no tuning, so its metric is noise."""
    OUTSIDE = 11
    """The point is not on the simplex. It has no fields, and is no part of any share or sum."""
    EDGE = 12
    """An edge of the manifold cuts off the blur, and what lies beyond it matters."""


@dataclass(frozen=True)
class Summary:
    """A layer in a few numbers. Those that need a grid or a surface are None without one."""

    area: float | None
    """∫dA: the length, area or volume of the manifold in the layer. None if the layer jumps."""
    stretch: tuple[float, float]
    """The smallest and the largest principal stretch anywhere; not the range of √tr g."""
    total_curvature: float | None
    """∫K dA over the points that are not marked."""
    gauss_bonnet_residual: float | None
    """∫K dA − 2πχ, for the pointwise curvature of a closed surface."""
    marked: float
    """The share of the points that are marked."""
    resolved: bool | None
    """Whether the grid resolves the layer."""
    advice: str | None
    """The grid, scale or smoothing to try if it does not, or the news that none is in reach."""
    reading: str | None
    """Under the Fisher metric: what the layer was found to hold, such as "logits of 10 classes"."""
    area_interval: tuple[float, float] | None
    """For a fit, the 95% interval of `area`."""
    total_curvature_interval: tuple[float, float] | None
    """For a fit, the 95% interval of `total_curvature`."""
    metric_error: float | None = None
    """With smoothing, the mean of `Layer.metric_error` over the layer's area."""


class Layer:
    """The geometry of one layer. Each field has the axes of the points first.

    The stored fields are read-only views of the result; copy one to change it.
    """

    def __init__(self, result: _native.Geometry, name: str) -> None:
        self._result = result
        self.name = name

    def __getitem__(self, field: str) -> Array:
        """A field by its name."""
        return np.asarray(self._result.field(self.name, str(field)))

    @property
    def metric(self) -> Array:
        """gᵢⱼ = ∂ᵢz·∂ⱼz, with shape (…, k, k)."""
        return self["metric"]

    @cached_property
    def trace(self) -> Array:
        """The trace of the metric, tr g. Its square root is the stretch."""
        return self["trace"]

    @cached_property
    def volume_element(self) -> Array:
        """√det g."""
        return self["volume_element"]

    @property
    def stretches(self) -> Array:
        """The principal stretches: the Jacobian's singular values, descending, as (…, k)."""
        return self["stretches"]

    @cached_property
    def stretch(self) -> Array:
        """√tr g, as figures draw it: how far the layer moves for a small step."""
        return self["stretch"]

    @cached_property
    def relative_stretch(self) -> Array:
        """√(tr(g₀⁻¹g) / k), with g₀ the metric of "input": how much a step there is magnified."""
        return self["relative_stretch"]

    @cached_property
    def stretch_per_norm(self) -> Array:
        """√tr g / ‖z‖, which compares layers of any size. It needs the field `norm`."""
        return self["stretch_per_norm"]

    @cached_property
    def anisotropy(self) -> Array:
        """The largest principal stretch divided by the smallest."""
        return self["anisotropy"]

    @property
    def norm(self) -> Array:
        """‖z‖, the length of the activation. Ask for it with `measure(…, fields="norm")`."""
        return self["norm"]

    @property
    def prediction(self) -> Array:
        """The number of the likeliest class, in a Fisher layer that holds one distribution."""
        return self["prediction"]

    @property
    def confidence(self) -> Array:
        """That class's probability."""
        return self["confidence"]

    @property
    def metric_error(self) -> Array:
        """With smoothing: the estimated error in lengths, as a share of the point's stretch or of
        the layer's typical one, whichever is larger."""
        return self["metric_error"]

    @property
    def curvature(self) -> Array:
        """Gaussian curvature; the mean sectional curvature for k > 2, and 0 for a curve."""
        return self["curvature"]

    @cached_property
    def scalar_curvature(self) -> Array:
        """k(k − 1) times the curvature."""
        return self["scalar_curvature"]

    @property
    def mean_curvature(self) -> Array:
        """The length of the trace of the second fundamental form, over k. Always pointwise."""
        return self["mean_curvature"]

    @property
    def curvature_error(self) -> Array:
        """A bound on the error in the curvature: of rounding, and of any sampling."""
        return self["curvature_error"]

    @property
    def christoffel(self) -> Array:
        """Γˡᵢⱼ at […, l, i, j]. Ask for it with `measure(…, fields="christoffel")`."""
        return self["christoffel"]

    @property
    def ricci(self) -> Array:
        """The Ricci tensor. Ask for it with `measure(…, fields="ricci")`."""
        return self["ricci"]

    @property
    def riemann(self) -> Array:
        """Rᵢⱼₖₗ, with R₁₂₁₂ = K det g. Ask for it with `measure(…, fields="riemann")`."""
        return self["riemann"]

    def interval(self, field: str) -> Array:
        """The 95% interval of any of a fit's fields, with its two ends on the first axis."""
        return self._result.interval(self.name, str(field))

    @cached_property
    def metric_interval(self) -> Array:
        """The 95% interval of a fit's metric, with shape (2, …, k, k)."""
        return self.interval("metric")

    @cached_property
    def trace_interval(self) -> Array:
        """The 95% interval of a fit's trace, with shape (2, …)."""
        return self.interval("trace")

    @cached_property
    def curvature_interval(self) -> Array:
        """The 95% interval of a fit's curvature, with shape (2, …). It can be unbounded."""
        return self.interval("curvature")

    @cached_property
    def status(self) -> NDArray[np.uint8]:
        """The `Status` of each point."""
        return self._result.status(self.name)

    @cached_property
    def summary(self) -> Summary:
        """The layer in a few numbers."""
        entries = self._result.summary(self.name)
        for name in ("area_interval", "total_curvature_interval"):
            entries[name] = tuple(self._record[name]) if name in self._record else None
        return Summary(**entries, reading=self._record["reading"])

    @cached_property
    def _record(self) -> Any:
        return json.loads(self._result.manifest())["layers"][self._result.position(self.name)]

    @property
    def fields(self) -> list[str]:
        """The names of the fields that were measured."""
        return list(self._record["fields"])

    @property
    def units(self) -> int:
        """The number of its units."""
        return int(self._record["units"])

    @property
    def kinked(self) -> bool:
        """Whether a first derivative jumps upstream of it, somewhere on the manifold."""
        return bool(self._record["kinked"])

    @property
    def ambient(self) -> str:
        """The metric of the space that it lives in."""
        return str(self._record["ambient"])

    @property
    def scale(self) -> float | tuple[float, ...]:
        """The width of the window that curvature is averaged under: 0 if it is pointwise, and one
        number for each coordinate if they differ."""
        return _one_or_each(self._record["scale"])

    @property
    def smoothing(self) -> float | tuple[float, ...]:
        """The width of the Gaussian that it was blurred with, likewise."""
        return _one_or_each(json.loads(self._result.manifest())["settings"].get("smoothing"))

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._result.to_bytes(), self.name)

    def __repr__(self) -> str:
        return f"<Layer {self.name!r}: {', '.join(self.fields)}>"


def _one_or_each(widths: list[float] | None) -> float | tuple[float, ...]:
    widths = widths or [0.0]
    return widths[0] if len(set(widths)) == 1 else tuple(widths)


def _unpickle(result: bytes, name: str) -> Layer:
    return Layer(_native.Geometry.from_bytes(result), name)
