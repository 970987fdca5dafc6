"""A result as an xarray dataset."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from pullback._arguments import Array
from pullback._errors import MissingPackageError
from pullback._layer import Layer, Status

try:
    import xarray
except ImportError as cause:
    raise MissingPackageError.of("xarray") from cause


def to_dataset(
    by_name: Mapping[str, Layer], names: list[str], points: Array, manifest: dict[str, Any]
) -> xarray.Dataset:
    """The fields over (layer, the grid's coordinates or "point", the components i, j, k, l)."""
    layers = list(by_name.values())

    def own(name: str) -> str:
        """A name of ours, moved out of the way of the user's coordinates."""
        return own(f"{name}_") if name in names else name

    coordinates: dict[str, Any] = {own("layer"): list(by_name)}
    if manifest["settings"]["grid"] is None:
        axes = [own("point")]
        coordinates |= {name: (axes, points[:, n]) for n, name in enumerate(names)}
    else:
        axes = names
        for n, name in enumerate(names):
            line: tuple[Any, ...] = tuple(slice(None) if m == n else 0 for m in range(len(names)))
            coordinates[name] = points[(*line, n)]

    flags = {
        "flag_values": list(map(int, Status)),
        "flag_meanings": " ".join(s.name.lower() for s in Status),
    }
    variables: dict[str, Any] = {
        own("status"): ([own("layer"), *axes], np.stack([x.status for x in layers]), flags)
    }
    # Only a Fisher layer has a prediction.
    absent = np.full(layers[0].status.shape, np.nan)
    for field in dict.fromkeys(field for layer in layers for field in layer.fields):
        values = np.stack([x[field] if field in x.fields else absent for x in layers])
        components = [own(index) for index in "ijkl"[: values.ndim - 1 - len(axes)]]
        coordinates |= dict.fromkeys(components, names) if field != "stretches" else {}
        labels = [own("direction")] if field == "stretches" else components
        variables[own(field)] = ([own("layer"), *axes, *labels], values)
        if field in layers[0]._record["intervals"]:
            ends = np.stack([layer.interval(field) for layer in layers])
            variables[own(f"{field}_interval")] = ([own("layer"), own("end"), *axes, *labels], ends)
            coordinates[own("end")] = ["low", "high"]
    return xarray.Dataset(variables, coordinates, {"manifest": json.dumps(manifest)})


def joined(results: list[xarray.Dataset]) -> xarray.Dataset:
    """The results of a survey along a new dimension, with the manifest of each."""
    name = "manifold"
    while name in results[0].variables:
        name += "_"
    manifests = (name, [result.attrs["manifest"] for result in results])
    whole = xarray.concat(results, name, data_vars="all", coords="minimal", compat="override")
    return whole.drop_attrs(deep=False).assign_coords({f"{name}_manifest": manifests})
