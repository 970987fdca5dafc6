"""Joining neighbouring elementwise steps into one kernel, on CUDA.

A GPU spends most of an elementwise step on reading and writing its memory. PyTorch can compile a C
expression at run time, in a fraction of a second, so a run of such steps touches the memory once.
"""

import hashlib
import math
from collections import Counter
from functools import cache
from typing import Any

import torch
from torch.cuda import jiterator

from pullback._runner.operations import Operation, Tensor
from pullback._runner.steps import Step

_MOST_TENSORS = 8
"""PyTorch's limit on the operands of such a kernel, and on its results."""

_FUNCTIONS = {
    "Reciprocal": "T(1) / {0}",
    "Power": "::pow({0}, {1})",
    "Sigmoid": "T(1) / (T(1) + ::exp(-{0}))",
    "Softplus": "{0} > T(40) ? {0} : ::log1p(::exp({0}))",
    "Elu": "{0} > T(0) ? {0} : {1} * ::expm1({0})",
    "Relu": "{0} < T(0) ? T(0) : {0}",
    "LeakyRelu": "{0} > T(0) ? {0} : {1} * {0}",
    "Clip": "{0} < {1} ? {1} : {0} > {2} ? {2} : {0}",
    "Abs": "::fabs({0})",
    "Round": "::rint({0})",
} | {
    name: f"::{name.lower()}({{0}})"
    for name in "Exp Log Sqrt Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Erf Erfc Floor".split()  # noqa: SIM905
}
_RELATIONS = {"Greater": ">", "GreaterOrEqual": ">=", "Equal": "=="}


def _literal(number: float) -> str:
    return f"T({number!r})" if math.isfinite(number) else f"(T({math.copysign(1, number)}) / T(0))"


def _expression(formula: tuple[Any, ...], x: list[str]) -> str:
    """A step in C. A mask is 0 or 1 of the type T."""
    match formula:
        case ("combine", factors):
            return " + ".join(f"{_literal(c)} * {term}" for c, term in zip(factors, x))
        case ("add_product", factor):
            return f"{x[0]} + {_literal(factor)} * {x[1]} * {x[2]}"
        case ("mul",):
            return f"{x[0]} * {x[1]}"
        case ("map", "Power", [2.0]):
            return f"{x[0]} * {x[0]}"
        case ("map", name, parameters):
            return _FUNCTIONS[name].format(x[0], *map(_literal, parameters))
        case ("compare", name):
            return f"T({x[0]} {_RELATIONS[name]} {x[1]})"
        case ("where",):
            return f"{x[0]} != T(0) ? {x[1]} : {x[2]}"
        case ("cast", torch.bool):
            return x[0]
    return f"T({x[0]} != T(0))"


@cache
def _kernel(parameters: str, body: str, results: int) -> Any:
    name = "pullback_" + hashlib.sha256(f"{parameters}{body}".encode()).hexdigest()[:16]
    if results == 1:
        code = f"template <typename T> T {name}({parameters}) {{ T y0; {body} return y0; }}"
        return jiterator._create_jit_fn(code)
    outputs = "".join(f", T& y{n}" for n in range(results))
    code = f"template <typename T> void {name}({parameters}{outputs}) {{ {body} }}"
    return jiterator._create_multi_output_jit_fn(code, results)


class _Fuser:
    def __init__(self, steps: list[Step], outputs: list[int], fixed: dict[int, Tensor]) -> None:
        self.reads = Counter([*outputs, *(x for step in steps for x in step.operands)])
        self.dtypes = {x: tensor.dtype for x, tensor in fixed.items()}
        self.dtypes |= {step.results[0]: step.dtype for step in steps}
        scalars = {x: tensor for x, tensor in fixed.items() if tensor.numel() == 1}
        self.numbers = {x: float(tensor) for x, tensor in scalars.items() if not tensor.isnan()}
        self.shapes = {step.results[0]: step.shape for step in steps if step.varies}

    def type_of(self, step: Step) -> Any:
        """The one floating-point type of a step that can be fused, or else None."""
        if step.formula is None or not step.varies:
            return None
        types = {step.dtype, *(self.dtypes.get(x, torch.float64) for x in step.operands)} - {
            torch.bool
        }
        is_known = step.formula[0] != "map" or step.formula[1] in _FUNCTIONS
        return types.pop() if is_known and len(types) == 1 else None

    def ends(self, group: list[Step]) -> tuple[list[int], list[Step]]:
        """The registers that a group reads from outside, and its steps that are read outside."""
        inside = Counter(x for step in group for x in step.operands)
        made = {step.results[0] for step in group}
        operands = [x for x in inside if x not in made and x not in self.numbers]
        return operands, [s for s in group if inside[s.results[0]] < self.reads[s.results[0]]]

    def is_kernel(self, group: list[Step]) -> bool:
        """Whether its results are numbers, and few enough, as are its operands."""
        operands, results = self.ends(group)
        has_numbers = any(self.dtypes.get(x) != torch.bool for x in operands)
        has_masks = any(step.dtype == torch.bool for step in results)
        return has_numbers and not has_masks and len(results) <= _MOST_TENSORS

    def join(self, group: list[Step]) -> list[Step]:
        """As few steps as will do the work of a run of steps."""
        steps = []
        while group:
            longest = 1
            while longest < len(group) and len(self.ends(group[: longest + 1])[0]) <= _MOST_TENSORS:
                longest += 1
            count = next((n for n in range(longest, 1, -1) if self.is_kernel(group[:n])), 1)
            steps.append(group[0] if count == 1 else self.kernel(group[:count]))
            group = group[count:]
        return steps

    def kernel(self, group: list[Step]) -> Step:
        operands, results = self.ends(group)
        names = {x: f"x{n}" for n, x in enumerate(operands)}
        parameters, lines = ", ".join(f"T {name}" for name in names.values()), []
        for n, step in enumerate(group):
            terms = [names.get(x) or _literal(self.numbers[x]) for x in step.operands]
            lines.append(f"T t{n} = {_expression(step.formula or (), terms)};")
            names[step.results[0]] = f"t{n}"
        lines += [f"y{n} = {names[step.results[0]]};" for n, step in enumerate(results)]
        operation: Operation = _kernel(parameters, " ".join(lines), len(results))
        registers = [step.results[0] for step in results]
        return Step(operation, operands, registers, group[0].shape, results[0].dtype, varies=True)


def fused(steps: list[Step], outputs: list[int], fixed: dict[int, Tensor]) -> list[Step]:
    """The same work in fewer steps. `fixed` has the constants, by register."""
    fuser, joined, group = _Fuser(steps, outputs, fixed), list[Step](), list[Step]()
    made = set[int]()
    for step in steps:
        dtype = fuser.type_of(step)
        if group and (dtype, step.shape) == (fuser.type_of(group[0]), group[0].shape):
            group.append(step)
            made.add(step.results[0])
            continue
        # A small step or a view that does not need the group goes first, and so does not end it.
        is_slight = bool(group) and step.bytes < group[0].bytes and not step.scratch
        if not (is_slight and made.isdisjoint(step.operands)):
            joined += fuser.join(group)
            group, made = ([step], {step.results[0]}) if dtype else ([], set())
        if not group or group[-1] is not step:
            joined.append(step)
    return joined + fuser.join(group)
