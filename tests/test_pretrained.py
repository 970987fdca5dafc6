"""Pretrained models against PyTorch in float64. They are downloaded, so they run on request:

PULLBACK_PRETRAINED=1 pytest tests/test_pretrained.py
"""

import os

import numpy as np
import pytest
import timm
import torch
import transformers
from conftest import relative_error
from hooked import fisher_geometry
from sklearn.datasets import load_sample_image

import pullback as pb

pytestmark = pytest.mark.skipif("PULLBACK_PRETRAINED" not in os.environ, reason="needs downloads")


def photo_warps():
    photo = load_sample_image("china.jpg").transpose(2, 0, 1)
    normalisation = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}
    return pb.manifolds.image(photo, size=224, rotation=(-1, 1), scale=(0.5, 2), **normalisation)


def load(name):
    """The module, its manifold, and the argument that the manifold fills."""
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


@pytest.mark.parametrize(
    ("name", "block"),
    [
        ("openai-community/gpt2", "transformer.h.5"),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", "model.layers.15"),
        ("google-t5/t5-small", "encoder.block.2"),
    ],
)
def test_fisher_geometry_between_three_activations(name, block):
    is_t5 = "t5" in name
    kind = transformers.AutoModelForSeq2SeqLM if is_t5 else transformers.AutoModelForCausalLM
    module, tokenizer = kind.from_pretrained(name), transformers.AutoTokenizer.from_pretrained(name)
    start = "translate English to German: " if is_t5 else ""
    prompts = [f"{start}The capital of {country} is" for country in ("France", "Japan", "Peru")]
    batch = dict(tokenizer(prompts, return_tensors="pt"))
    token = int((batch["input_ids"][0] != batch["input_ids"][1]).nonzero()[0])
    if is_t5:
        batch["decoder_input_ids"] = tokenizer(
            ["<pad> Die Hauptstadt von"] * 3, return_tensors="pt"
        )
        batch["decoder_input_ids"] = batch["decoder_input_ids"].input_ids[:, :-1]
    vary, inputs = f"{block}[{token}]", {key: rows[:1] for key, rows in batch.items()}
    span, points = pb.manifolds.span(*pb.activations(module, vary, batch)), [[0.2, 0.3], [0.5, 0.4]]
    settings = {"layers": "output[-1]", "ambient": "fisher", "dtype": "float64", "scale": 0}
    ours = pb.measure(module, span, points=points, vary=vary, inputs=inputs, **settings)[
        "output[-1]"
    ]
    # T5 has ReLUs, which a long step would cross.
    step = 1e-5 if is_t5 else 1e-4
    exact = [fisher_geometry(module, block, token, inputs, span, np.array(x), step) for x in points]
    errors = [
        relative_error(a, np.array(b)) for a, b in zip([ours.metric, ours.curvature], zip(*exact))
    ]
    print(name, ours.curvature, *(f"{error:.0e}" for error in errors))
    assert errors[0] < 1e-4 and errors[1] < 1e-3
