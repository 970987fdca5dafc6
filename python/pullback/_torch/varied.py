"""What the samples go into: an argument of the module, a part of a layer, or nothing."""

import re

import numpy as np
import torch

from pullback import _native
from pullback._errors import InputError, UnknownNameError
from pullback._examples import NOTHING, Examples, around
from pullback._nested import arrays_of
from pullback._torch.layout import fit_input
from pullback._torch.parts import base_of, part_of
from pullback._torch.taps import Source, Survey, Tapped, converted, nearest, numbers


def aim(tapped: Tapped, vary: str | None, examples: Examples | None) -> tuple[Examples, Survey]:
    """Sets `tapped` to take samples where `vary` says, and gives some samples with the layers."""
    if vary is not None and not _is_argument(tapped, vary):
        return _aim_at_layer(tapped, vary, examples)
    if examples is None:
        if vary is None:
            return fit_input(tapped, NOTHING)
        if vary not in tapped.inputs:
            raise InputError(f"there is no example of {vary!r}", "give a batch of it")
        value = converted({vary: tapped.inputs.pop(vary)}, torch.float64)[vary]
        examples = around(np.asarray(value, np.float64))
    tapped.argument = tapped.first if vary in (None, "input") else vary
    if tapped.argument in tapped.inputs:
        raise InputError(
            f"{tapped.argument!r} cannot both vary and be fixed",
            "name another argument with `vary`, or a layer such as the embeddings of token ids",
        )
    try:
        return fit_input(tapped, examples)
    except InputError:
        if vary is not None or examples.batch is None or not _is_whole(examples):
            raise
    # Token ids have no derivative, so nothing varies until a layer is named.
    tapped.argument, tapped.inputs[tapped.first] = None, examples.batch[:1].astype(np.int64)
    return fit_input(tapped, NOTHING)


def _is_whole(examples: Examples) -> bool:
    return "int" in str(examples.dtype)


def _is_argument(tapped: Tapped, name: str) -> bool:
    """A name that is no module's is an argument too, if `forward` takes any."""
    if name in tapped.signature or name == "input":
        return True
    takes_any = any(x.kind == x.VAR_KEYWORD for x in tapped.signature.values())
    children = {"output", *tapped.module._modules}
    if not name.isidentifier() or {name, re.sub(r"_\d*$", "", name)} & children:
        return False
    if not takes_any:
        raise InputError(
            f"the module has no argument or layer {name!r}",
            f"its `forward` takes {', '.join(tapped.signature)}",
        )
    return True


def _aim_at_layer(tapped: Tapped, vary: str, examples: Examples | None) -> tuple[Examples, Survey]:
    try:
        _, survey = fit_input(tapped, NOTHING)
    except InputError:
        # The user's own batch may be of the module's inputs, and not of the layer's values.
        if examples is None or examples.batch is None or tapped.first in tapped.inputs:
            raise
        tapped.inputs[tapped.first] = examples.batch[:1].astype(
            int if _is_whole(examples) else float
        )
        examples, (_, survey) = None, fit_input(tapped, NOTHING)

    arguments = arrays_of(converted(tapped.inputs, torch.float64))
    base = base_of(vary, [*survey.sources, *arguments])
    if base in arguments and arguments[base].is_floating_point():
        source, whole = Source(None, 0, base), numbers(arguments[base])
    elif base in arguments or base == "input":
        raise InputError(
            f"{vary!r} is no part of a layer or of a floating-point argument",
            "token ids have no derivative; name a layer, such as their embeddings",
        )
    else:
        find_layers([base], tapped, survey)
        source, whole = survey.sources[base], numbers(survey.values[base])
    if re.search(r"\*|mean|sum|max", vary.removeprefix(base)):
        raise InputError(
            f"{vary!r} is not one part of a layer, so it cannot vary",
            "give positions and slices, such as [-1] or [2, 0:64]",
        )
    places = part_of(np.arange(whole.size, dtype=float).reshape(1, *whole.shape), base, vary)[0]
    examples = examples or around(part_of(whole[None], base, vary))
    if (given := examples.draw(1)[0][0]).size != places.size:
        raise InputError(
            f"{vary!r} has the shape {places.shape}, and was given {given.shape}",
            "use a manifold of that layer's values, such as a span of some `pb.activations`",
        )
    tapped.part = source, torch.from_numpy(places.ravel().astype(np.int64))
    return examples, survey


def find_layers(names: list[str], tapped: Tapped, survey: Survey) -> list[str]:
    """The layers that some names and patterns stand for, or for parts of."""
    bases = _native.Model.bases(names, list(survey.sources))
    for name in (base for base in bases if base != "input" and base not in survey.sources):
        if name.removesuffix(":input") in dict(tapped.module.named_modules(remove_duplicate=False)):
            raise UnknownNameError(
                f"the module of {name!r} is never called, or has no such floating-point tensor",
                "name the module that holds it, or one inside it",
            )
        raise UnknownNameError(f"the model has no layer {name!r}", nearest(name, survey.listed))
    return bases
