"""Pretrained models against PyTorch in float64. They are downloaded, so they run on request:

uv pip install --group examples
PULLBACK_PRETRAINED=1 pytest tests/test_pretrained.py
"""

import os

import numpy as np
import pytest
import timm
import torch
from conftest import relative_error
from sklearn.datasets import load_sample_image

import pullback as pb

pytestmark = pytest.mark.skipif("PULLBACK_PRETRAINED" not in os.environ, reason="needs downloads")


def photo_warps():
    photo = load_sample_image("china.jpg").transpose(2, 0, 1)
    normalisation = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
    return pb.manifolds.image(photo, size=224, rotation=(-1, 1), scale=(0.5, 2), **normalisation)


def load(name):
    """The module, its manifold, and the argument that the manifold fills."""
    import transformers

    if name.startswith("timm/"):
        return timm.create_model(name.removeprefix("timm/"), pretrained=True), photo_warps(), "x"
    module = transformers.AutoModel.from_pretrained(name, attn_implementation="eager")
    if "dino" in name:
        return module, photo_warps(), "pixel_values"
    prompts = [f"The capital of {country} is" for country in ("France", "Japan", "Peru")]
    tokens = transformers.AutoTokenizer.from_pretrained(name)(prompts, return_tensors="pt")
    return module, pb.manifolds.span(*module.wte(tokens.input_ids)), "inputs_embeds"


@pytest.mark.parametrize(
    "name", ["timm/resnet18.a1_in1k", "facebook/dinov2-small", "distilbert/distilgpt2"]
)
def test_values_and_derivatives(name):
    module, manifold, vary = load(name)
    point, centre = [0.3, 0.9], manifold.embed([0.3, 0.9])
    model = pb.Model.from_torch(module, centre, layers="output", vary=vary)
    jets = {dtype: pb.jet(model, manifold, point, dtype=dtype) for dtype in ("float64", "float32")}
    x = pb.jet(None, manifold, point)
    probes = torch.tensor(np.random.default_rng(0).normal(size=(2, jets["float64"].value.size)))
    module = module.double().eval().requires_grad_(False)

    def outputs(t):
        """Along the embedding's own second-order expansion, which other tests check."""
        step = torch.tensor(x.jacobian[0]) @ t + torch.tensor(x.hessian[0]) @ t @ t / 2
        result = module(**{vary: torch.tensor(centre) + step.reshape(centre.shape)})
        return probes @ (result if torch.is_tensor(result) else result[0]).ravel()

    def jacobian(t):
        return torch.autograd.functional.jacobian(outputs, t, create_graph=True)

    zero = torch.zeros(2, dtype=torch.float64)
    exact = [outputs(zero), jacobian(zero), torch.autograd.functional.jacobian(jacobian, zero)]
    for (dtype, jet), tolerance in zip(jets.items(), [1e-5, 1e-2]):
        ours = [
            np.tensordot(probes, stream[0], 1) for stream in (jet.value, jet.jacobian, jet.hessian)
        ]
        errors = [relative_error(a, b.detach().numpy()) for a, b in zip(ours, exact)]
        print(name, dtype, *(f"{error:.0e}" for error in errors))
        assert max(errors) < tolerance
