"""An oracle for inner layers: the module itself, with a hook, and differences in float64."""

import copy
from contextlib import ExitStack

import numpy as np
import torch
from torch.overrides import TorchFunctionMode


def replacing(module, path, index, value, is_input=False):
    """A hook that puts a value in a part of what a module returns, or of its first input."""

    def change(tensors):
        is_tuple = isinstance(tensors, tuple)
        tensor = (tensors[0] if is_tuple else tensors).clone()
        tensor[0][index] = torch.as_tensor(value)
        return (tensor, *tensors[1:]) if is_tuple else tensor

    part = module.get_submodule(path)
    if is_input:
        return part.register_forward_pre_hook(lambda _, arguments: change(arguments))
    return part.register_forward_hook(lambda _, __, result: change(result))


class NeverSingle(TorchFunctionMode):
    """Transformers takes norms and softmax in float32, whose rounding would drown differences."""

    def __torch_function__(self, function, _, arguments=(), named=None):
        def wider(x):
            return torch.float64 if x is torch.float32 else x

        function = torch.Tensor.double if function is torch.Tensor.float else function
        return function(*map(wider, arguments), **{k: wider(x) for k, x in (named or {}).items()})


def fisher_geometry(module, path, token, inputs, span, point, step=1e-4):
    """The metric and curvature of the last token's prediction, as the surface 2√p."""
    module = copy.deepcopy(module).double().eval()

    def surface(i, j):
        value = span.embed(point + step * np.array([i, j]))[0]
        with ExitStack() as stack:
            for context in (torch.no_grad(), NeverSingle(), replacing(module, path, token, value)):
                stack.enter_context(context)
            result = module(**inputs)
            return 2 * getattr(result, "logits", result)[0, -1].softmax(-1).sqrt().numpy()

    z = np.array([[surface(i, j) for j in (-1, 0, 1)] for i in (-1, 0, 1)])
    tangents = np.array([z[2, 1] - z[0, 1], z[1, 2] - z[1, 0]]) / (2 * step)
    mixed = (z[2, 2] - z[2, 0] - z[0, 2] + z[0, 0]) / 4
    bends = np.array([z[2, 1] - 2 * z[1, 1] + z[0, 1], mixed, z[1, 2] - 2 * z[1, 1] + z[1, 0]])
    metric = tangents @ tangents.T
    a, b, c = (bends - bends @ tangents.T @ np.linalg.solve(metric, tangents)) / step**2
    return metric, (a @ c - b @ b) / np.linalg.det(metric)
