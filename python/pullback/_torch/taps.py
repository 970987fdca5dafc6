"""Running the user's module, and keeping what each of its modules returns."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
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
from pullback._torch.places import Places
from pullback._torch.state import borrowed


class Source(NamedTuple):
    """Where a layer comes from: a module, which of its calls, and which tensor of the result."""

    part: Any
    call: int
    position: int


@dataclass
class Survey:
    """The layers of a module, in the order in which they are computed."""

    sources: dict[str, Source] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    calls: list[tuple[str, str]] = field(default_factory=list)
    """For each call of a module: its path, and the name of its first tensor."""

    def add(self, path: str, repeat: int, part: Any, call: int, tensors: list[Any]) -> str:
        """Names the tensors of one call."""
        name = f"{path}_{repeat}" if repeat else path or "output"
        while path and (name in self.values or name in ("input", "output")):
            name += "_"
        for position, (key, tensor) in enumerate(tensors):
            for own in [name, name + key] if position == 0 else [name + key]:
                self.sources[own], self.values[own] = Source(part, call, position), tensor
        return name


class Tapped(torch.nn.Module):  # type: ignore[misc]
    """A module that returns some layers of another, for a batch of one."""

    def __init__(self, module: Any, vary: str | None, inputs: Mapping[str, Any]) -> None:
        super().__init__()
        has_hooks = module._forward_hooks or module._forward_pre_hooks
        self.module = module if has_hooks else getattr(module, "_orig_mod", module)
        if any(isinstance(part, torch.jit.ScriptModule) for part in module.modules()):
            raise InputError("a TorchScript module hides its layers", "give the eager module")
        for name, weight in [*module.named_parameters(), *module.named_buffers()]:
            if weight.is_meta or torch.nn.parameter.is_lazy(weight):
                raise InputError(f"{name!r} has no values yet", "load the weights, or run it once")
        self.vary, self.inputs, self.training = vary, dict(inputs), False
        self.time_first = False
        self.dtype = torch.float32
        """The type of input that the module takes."""
        self.kept: dict[str, Source] = {}

    def train(self, mode: bool = True) -> "Tapped":
        """The module's mode is set once, by `running`."""
        return self

    @contextmanager
    def running(self, at_least: Any = torch.float32) -> Iterator[None]:
        """The module in evaluation mode, and in its own type or a wider one, for a while."""
        with ExitStack() as stack:
            stack.callback(setattr, self, "dtype", self.dtype)
            stack.callback(setattr, self, "inputs", self.inputs)
            try:
                widen = stack.enter_context(borrowed(self.module))
                self.module.eval()
                if at_least is not None:
                    widen(at_least)
                    self.dtype = torch.promote_types(self.dtype, at_least)
                self.inputs = _converted(self.inputs, self.dtype)
            except Exception as cause:
                raise InputError(
                    f"the module cannot be put in evaluation mode on the CPU: {cause}",
                    "export it to ONNX",
                ) from cause
            yield

    def example(self, sample: Array) -> Any:
        """One input as a batch of one."""
        return torch.tensor(sample[None].copy(), dtype=self.dtype)

    def survey(self, sample: Array) -> Survey:
        """Every layer at one input."""
        with self.running(), _eagerly_on(sample):
            places = Places(self.module)
            results = self._run(self.example(sample), places.paths)
        survey, calls, repeats = Survey(), Counter[Any](), Counter[str]()
        unused = set[str]().union(*places.paths.values()) - {path for _, path in places.calls}
        for part, path in [*places.calls, (self.module, "")]:
            call, tensors = calls[part], results[part][calls[part]]
            if tensors:
                survey.calls.append((path, survey.add(path, repeats[path], part, call, tensors)))
            # A place that the module is never called from stands for all its calls.
            for alias in places.paths[part]:
                if alias and alias in unused:
                    survey.add(alias, call, part, call, tensors)
            calls[part], repeats[path] = call + 1, repeats[path] + 1
        if "output" not in survey.values:
            raise InputError("the module returns no floating-point tensor", "return its logits")
        return survey

    def values(self, sample: Array) -> list[Array]:
        """The kept layers at one input."""
        with _eagerly_on(sample):
            return [_numbers(layer) for layer in self(self.example(sample))]

    def slopes(self, sample: Array, direction: Array) -> list[Array] | None:
        """Their derivatives along a direction, if PyTorch has them."""
        try:
            # The fused kernels have no forward derivatives.
            plain = sdpa_kernel(SDPBackend.MATH), torch.backends.mkldnn.flags(enabled=False)
            with _eagerly_on(sample), plain[0], plain[1], forward_ad.dual_level():
                layers = self(forward_ad.make_dual(self.example(sample), self.example(direction)))
                duals = map(forward_ad.unpack_dual, layers)
                return [_numbers(0 * value if slope is None else slope) for value, slope in duals]
        except InputError:
            return None

    def forward(self, x: Any) -> tuple[Any, ...]:
        results = self._run(x, {source.part for source in self.kept.values()})
        layers = (results[part][call][position][1] for part, call, position in self.kept.values())
        return tuple(_without_batch(layer)[None] for layer in layers)

    def _run(self, x: Any, parts: Iterable[Any]) -> dict[Any, list[list[tuple[str, Any]]]]:
        """The tensors that each call of some modules returns."""
        results: dict[Any, list[list[tuple[str, Any]]]] = defaultdict(list)

        # The exporter hands hooks a stand-in for a shared module, so each is told its own.
        def keep(part: Any, _stand_in: Any, _arguments: Any, result: Any) -> None:
            # Without the clone, an in-place activation that follows would overwrite the layer.
            results[part].append([(key, y.clone()) for key, y in _tensors(result)])

        with ExitStack() as hooks:
            for part in parts:
                if part is not self.module:
                    hooks.enter_context(part.register_forward_hook(partial(keep, part)))
            x = (x.transpose(0, 1) if self.time_first else x).clone()
            arguments, varied = ((), {self.vary: x}) if self.vary else ((x,), {})
            keep(self.module, None, None, self.module(*arguments, **self.inputs, **varied))
        return results


@contextmanager
def _eagerly_on(sample: Array) -> Iterator[None]:
    """Runs the module with nothing compiled, and explains a failure."""
    try:
        with torch.compiler.set_stance("force_eager"):
            yield
    except Exception as cause:
        raise InputError(
            f"the module fails on an input of shape {(1, *sample.shape)}: {cause}",
            "check the manifold's shape; `inputs` gives other arguments, and `vary` names the"
            " one that the manifold fills",
        ) from cause


def _converted(value: Any, dtype: Any) -> Any:
    """A value with copies of its tensors, on the CPU and in the working precision."""
    if type(value) is dict:
        return {name: _converted(entry, dtype) for name, entry in value.items()}
    if type(value) in (tuple, list):
        return type(value)(_converted(entry, dtype) for entry in value)
    if isinstance(value, np.ndarray):
        value = torch.from_numpy(value.astype(value.dtype.newbyteorder("=")))
    if not isinstance(value, torch.Tensor):
        return value
    return value.detach().to("cpu", dtype if value.is_floating_point() else None, copy=True)


def _numbers(layer: Any) -> Array:
    numbers: Array = layer[0].detach().double().numpy()
    return numbers


def _tensors(result: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """The floating-point tensors in a result, each with its place, such as ":0" or ":logits"."""
    if isinstance(result, torch.Tensor):
        if result.is_floating_point() and result.numel() > 0:
            yield key, result
    elif isinstance(result, Mapping | tuple | list):
        for name, value in result.items() if isinstance(result, Mapping) else enumerate(result):
            yield from _tensors(value, f"{key}:{name}")


def _without_batch(tensor: Any) -> Any:
    """The batch has one sample, so it is the first axis of length one, if it is there at all."""
    return tensor.squeeze(list(tensor.shape).index(1)) if 1 in tensor.shape else tensor


def nearest(name: str, known: list[str]) -> str:
    """Help for a name that is not known."""
    guess = _native.did_you_mean(name, known)
    return f"{guess}`Model.from_torch(module, example).layers` lists all {len(known)}"
