"""Running the user's module, and keeping what each of its modules takes and returns."""

import inspect
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.autograd import forward_ad
from torch.nn.attention import SDPBackend, sdpa_kernel

from pullback import _native
from pullback._arguments import Array
from pullback._errors import InputError
from pullback._nested import mapped
from pullback._torch.loans import Loans
from pullback._torch.places import Places
from pullback._torch.state import borrowed

INPUT = ":input"
"""The key of a module's first input, among those of the tensors that it returns."""


class Source(NamedTuple):
    """Where a layer comes from: a module, which of its calls, and the key of one of its tensors.

    An argument of the whole module has no module, and its name for a key.
    """

    part: Any
    call: int
    key: str


class Tap(NamedTuple):
    """A tensor as the module goes on with it, and as it was when it passed."""

    tensor: Any
    value: Any


@dataclass
class Survey:
    """The layers of a module, in the order in which they are computed."""

    sources: dict[str, Source] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    calls: list[tuple[str, str]] = field(default_factory=list)
    """For each call of a module: its path, and the name of its first tensor."""
    changed: set[Source] = field(default_factory=set)
    """The tensors that are later changed in place."""

    def add(self, path: str, repeat: int, taps: dict[Source, Tap]) -> str:
        """Names the tensors of one call."""
        name = f"{path}_{repeat}" if repeat else path or "output"
        while path and (name in self.values or name in ("input", "output")):
            name += "_"
        first = next((source for source in taps if source.key != INPUT), None)
        for source, (tensor, value) in taps.items():
            for own in [name] * (source == first) + [name + source.key]:
                self.sources[own], self.values[own] = source, value
            if not tensor.equal(value):
                self.changed.add(source)
        return name

    @property
    def listed(self) -> list[str]:
        """The layers that a model lists: all but the modules' inputs."""
        return [name for name, source in self.sources.items() if source.key != INPUT]


class Tapped(torch.nn.Module):  # type: ignore[misc]
    """A module that returns some layers of another, for a batch of one."""

    def __init__(self, module: Any, inputs: Mapping[str, Any]) -> None:
        super().__init__()
        has_hooks = module._forward_hooks or module._forward_pre_hooks
        self.module = module if has_hooks else getattr(module, "_orig_mod", module)
        if any(isinstance(part, torch.jit.ScriptModule) for part in module.modules()):
            raise InputError("a TorchScript module hides its layers", "give the eager module")
        for name, weight in [*module.named_parameters(), *module.named_buffers()]:
            if weight.is_meta or torch.nn.parameter.is_lazy(weight):
                raise InputError(f"{name!r} has no values yet", "load the weights, or run it once")
        self.inputs, self.training = dict(inputs), False
        self.signature = dict(inspect.signature(self.module.forward).parameters)
        first = next(iter(self.signature.values()), None)
        is_named = first is not None and first.kind <= first.POSITIONAL_OR_KEYWORD
        self.first: str = first.name if first and is_named else "input"
        """The name of the argument that is passed by position."""
        self.argument: str | None = None
        """The argument that a sample fills."""
        self.part: tuple[Source, Any] | None = None
        """Or else the tensor that it goes into, and at which of its elements."""
        self.forks: Collection[Source] = ()
        """The layers that the module gets copies of, so that an export can tell them apart."""
        self.time_first = False
        self.dtype = torch.float32
        """The type of input that the module takes."""
        self.kept: dict[str, Source] = {}
        self.loans = Loans()
        """While it is `running`, the matrices that have not been copied."""

    def train(self, mode: bool = True) -> "Tapped":
        """The module's mode is set once, by `running`."""
        return self

    @contextmanager
    def running(self, at_least: Any = torch.float32) -> Iterator[None]:
        """The module in evaluation mode, and in its own type or a wider one, for a while."""
        with ExitStack() as stack:
            for setting in ("dtype", "inputs", "loans"):
                stack.callback(setattr, self, setting, getattr(self, setting))
            try:
                widen, self.loans = stack.enter_context(borrowed(self.module, lends=True))
                with self.loans.honoured():
                    self.module.eval()
                if at_least is not None:
                    widen(at_least)
                    self.dtype = torch.promote_types(self.dtype, at_least)
                self.inputs = converted(self.inputs, self.dtype)
            except Exception as cause:
                raise InputError(
                    f"the module cannot be put in evaluation mode on the CPU: {cause}",
                    "export it to ONNX",
                ) from cause
            yield

    def example(self, sample: Array) -> Any:
        """One input as a batch of one."""
        return torch.tensor(sample[None].copy(), dtype=self.dtype)

    def is_layer(self, value: Any) -> bool:
        """Whether something that a module takes or returns can be measured."""
        return isinstance(value, torch.Tensor) and value.is_floating_point() and value.numel() > 0

    def survey(self, sample: Array) -> Survey:
        """Every layer at one input."""
        with self.running(), self._eagerly_on(sample):
            places = Places(self.module)
            taps = self._run(self.example(sample), self.inputs, places.paths)
        by_call = defaultdict[tuple[Any, int], dict[Source, Tap]](dict)
        for source, tap in taps.items():
            by_call[source.part, source.call][source] = tap
        survey, calls, repeats = Survey(), Counter[Any](), Counter[str]()
        unused = set[str]().union(*places.paths.values()) - {path for _, path in places.calls}
        for part, path in [*places.calls, (self.module, "")]:
            call, tensors = calls[part], by_call[part, calls[part]]
            if (name := survey.add(path, repeats[path], tensors)) in survey.values:
                survey.calls.append((path, name))
            # A place that the module is never called from stands for all its calls.
            for alias in places.paths[part]:
                if alias and alias in unused:
                    survey.add(alias, call, tensors)
            calls[part], repeats[path] = call + 1, repeats[path] + 1
        if "output" not in survey.values:
            raise InputError("the module returns no floating-point tensor", "return its logits")
        return survey

    def values(self, sample: Array) -> list[Array]:
        """The kept layers at one input."""
        with self._eagerly_on(sample):
            return [numbers(layer) for layer in self(self.example(sample))]

    def together(self, samples: Array) -> list[Array]:
        """The kept layers for a batch, from one call."""
        with self._eagerly_on(samples[0]):
            layers = self(self.example(samples[0]).new_tensor(samples.copy()))
        return [layer.detach().cpu().double().numpy() for layer in layers]

    def slopes(self, sample: Array, direction: Array) -> list[Array] | None:
        """Their derivatives along a direction, if PyTorch has them."""
        try:
            # The fused kernels have no forward derivatives.
            plain = sdpa_kernel(SDPBackend.MATH), torch.backends.mkldnn.flags(enabled=False)
            with self._eagerly_on(sample), plain[0], plain[1], forward_ad.dual_level():
                layers = self(forward_ad.make_dual(self.example(sample), self.example(direction)))
                duals = map(forward_ad.unpack_dual, layers)
                return [numbers(0 * value if slope is None else slope) for value, slope in duals]
        except InputError:
            return None

    def forward(self, x: Any, *given: Any) -> tuple[Any, ...]:
        """The kept layers. Tensors that are `given` take the places of those in `inputs`."""
        others = iter(given)
        inputs = mapped(self.inputs, lambda _, own: next(others, own))
        wanted = {*self.kept.values(), *(self.part or ())[:1]}
        taps = self._run(x, inputs, {source.part for source in wanted} - {None}, wanted)
        return tuple(taps[source].value for source in self.kept.values())

    def _run(
        self,
        x: Any,
        inputs: dict[str, Any],
        parts: Iterable[Any],
        wanted: set[Source] | None = None,
    ) -> dict[Source, Tap]:
        """The floating-point tensors that each call of some modules takes first, and returns."""
        taps, calls = dict[Source, Tap](), Counter[Any]()

        def tap(part: Any, key: str, y: Any) -> Any:
            source = Source(part, calls[part], key)
            if not self.is_layer(y) or (wanted is not None and source not in wanted):
                return y
            if self.part is not None and source == self.part[0]:
                y = y.flatten().scatter(0, self.part[1], x.flatten().to(y.dtype)).view(y.shape)
            y = y.clone() if source in self.forks else y
            # Without the clone, an in-place activation that follows would overwrite the layer.
            taps[source] = Tap(y, y.clone())
            return y

        # The exporter hands hooks a stand-in for a shared module, so each is told its own.
        def enter(part: Any, _stand_in: Any, listed: Any, named: Any) -> tuple[Any, Any]:
            given = dict(enumerate(listed)) | named
            for place in [place for place, y in given.items() if self.is_layer(y)][:1]:
                given[place] = tap(part, INPUT, given[place])
            return tuple(given.pop(place) for place in range(len(listed))), given

        def leave(part: Any, _stand_in: Any, _arguments: Any, result: Any) -> Any:
            result = mapped(result, partial(tap, part))
            calls[part] += 1
            return result

        # A module may change its arguments in place.
        named = {
            name: mapped(value, lambda key, y: tap(None, key, y.clone()), name)
            for name, value in inputs.items()
        }
        if self.argument is not None:
            named[self.argument] = (x.transpose(0, 1) if self.time_first else x).clone()
        listed = [named.pop(self.first)] if self.first in named else []
        with ExitStack() as hooks:
            for part in parts:
                if part is not self.module:
                    before = part.register_forward_pre_hook(partial(enter, part), with_kwargs=True)
                    hooks.enter_context(before)
                    hooks.enter_context(part.register_forward_hook(partial(leave, part)))
            leave(self.module, None, None, self.module(*listed, **named))
        return taps

    @contextmanager
    def _eagerly_on(self, sample: Array) -> Iterator[None]:
        """Runs the module with nothing compiled, and explains a failure."""
        try:
            with torch.compiler.set_stance("force_eager"), self.loans.honoured():
                yield
        except Exception as cause:
            if self.argument is None:
                raise InputError(
                    f"the module fails on the inputs {list(self.inputs)}: {cause}",
                    "give the arguments of its `forward` in `inputs`, as for a batch of one, such"
                    f" as inputs={{{self.first!r}: x[:1]}}",
                ) from cause
            raise InputError(
                f"the module fails on an input of shape {(1, *sample.shape)}: {cause}",
                "token ids cannot be mixed, so give them in `inputs`, and let `vary` name the"
                " embedding layer, whose values the manifold then holds"
                if "'indices'" in str(cause)
                else "check the manifold's shape, for which formulas may come in rows; `inputs`"
                " gives other arguments, and `vary` names the argument or layer that the manifold"
                " fills",
            ) from cause


def converted(inputs: dict[str, Any], dtype: Any) -> dict[str, Any]:
    """Arguments with copies of their tensors, on the CPU and in the working precision."""

    def copy(_key: str, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            value = torch.from_numpy(value.astype(value.dtype.newbyteorder("=")))
        return value.detach().to("cpu", dtype if value.is_floating_point() else None, copy=True)

    return dict(mapped(inputs, copy))


def numbers(layer: Any) -> Array:
    """A layer without its batch of one, which is the first axis of length one if it is there."""
    if 1 in layer.shape:
        layer = layer.squeeze(list(layer.shape).index(1))
    values: Array = layer.detach().cpu().double().numpy()
    return values


def nearest(name: str, known: list[str]) -> str:
    """Help for a name that is not known."""
    guess = _native.did_you_mean(name, known)
    return f"{guess}`Model.from_torch(module, example).layers` lists all {len(known)}"
