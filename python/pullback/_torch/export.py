"""Exporting a tapped module through ONNX, with no noise on the terminal."""

import importlib.util
import io
import logging
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

import torch

from pullback import _native
from pullback._arguments import Array
from pullback._errors import InputError, MissingPackageError
from pullback._model import Model
from pullback._torch.taps import Tapped


@contextmanager
def quiet() -> Iterator[None]:
    """No output, and no change to PyTorch's random numbers."""
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with (
            warnings.catch_warnings(),
            redirect_stdout(io.StringIO()),
            redirect_stderr(io.StringIO()),
            torch.random.fork_rng(devices=[]),
        ):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(level)


def export(tapped: Tapped, sample: Array, defaults: list[str], name: str) -> Model:
    """The model whose layers are the input and those that `tapped` keeps."""
    if importlib.util.find_spec("onnxscript") is None:
        raise MissingPackageError.of("torch")
    kept = tapped.kept or []
    tensors = [f"pullback_layer_{n}" for n in range(len(kept))]
    with tempfile.TemporaryDirectory() as folder:
        try:
            with quiet(), torch.no_grad():
                # The optimiser would delete small epsilons.
                program = torch.onnx.export(
                    tapped,
                    (tapped.example(sample),),
                    input_names=["pullback_input"],
                    output_names=tensors,
                    dynamo=True,
                    optimize=False,
                    verbose=False,
                )
        except Exception as error:
            cause = str(error.__cause__ or error).strip().partition("\n")[0]
            raise InputError(
                f"PyTorch cannot export the module: {cause}",
                "its control flow must not depend on the input's values",
            ) from error
        lines = [
            f"{x} {'*' if layer in defaults else '-'} {layer}" for x, layer in zip(tensors, kept)
        ]
        program.model.metadata_props["pullback.layers"] = "\n".join(
            ["pullback_input * input", *lines]
        )
        path = Path(folder, "model.onnx")
        program.save(path, external_data=True)
        return Model(_native.Model.load(str(path), name))
