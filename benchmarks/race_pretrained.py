"""The metric of a pretrained language model between three prompts, beside torch.func.jvp.

    python race_pretrained.py [MODEL ...]

One token's embedding varies, and the last token's prediction is read. The longer prompt has 100
more tokens in front, which never change. The models are downloaded from huggingface.co.
"""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
import transformers
from timing import median_seconds

import pullback as pb

MODELS = ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"]
GRID, CHUNK = 16, 64


def by_jvp(module: Any, corners: Any) -> np.ndarray:
    """The Fisher metric over the grid, as a user would write it."""
    axis, edges = (torch.arange(GRID) + 0.5) / GRID, corners[1:] - corners[0]
    inputs = corners[0] + torch.tensordot(torch.cartesian_prod(axis, axis), edges, 1)

    def roots(x: Any) -> Any:
        logits = module(inputs_embeds=x, use_cache=False, logits_to_keep=1).logits[:, -1]
        return 2 * (logits.log_softmax(-1) / 2).exp()

    def metric(x: Any) -> Any:
        slopes = [torch.func.jvp(roots, (x,), (edge.expand_as(x).clone(),))[1] for edge in edges]
        return torch.stack(slopes, 1) @ torch.stack(slopes, 2)

    with torch.no_grad():
        return torch.cat([metric(x) for x in inputs.split(CHUNK)]).numpy()


def measuring(module: Any, corners: Any) -> Callable[[], pb.Geometry]:
    how = {"vary": "inputs_embeds", "inputs": {"use_cache": False}, "layers": "output"}
    return partial(
        pb.measure, pb.Model.from_torch(module, corners, **how), pb.manifolds.span(*corners),
        grid=GRID, layers="output[-1]", ambient="fisher", curvature=False, progress=False,
    )  # fmt: skip


def race(name: str) -> None:
    module = transformers.AutoModelForCausalLM.from_pretrained(
        name, dtype=torch.float32, attn_implementation="eager"
    ).eval()
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    prompts = [f"The capital of {country} is" for country in ("France", "Japan", "Peru")]
    ids = tokenizer(prompts, return_tensors="pt").input_ids
    context = torch.tensor(tokenizer.encode(" This is a lesson in geography." * 30)[:100])
    short, long = (
        module.get_input_embeddings()(x).detach()
        for x in (ids, torch.cat([context.expand(3, -1), ids], 1))
    )
    ours, longer = measuring(module, short), measuring(module, long)
    result, peer = ours(), partial(by_jvp, module, short)
    metric, theirs = result["output[-1]"].metric.reshape(-1, 2, 2), peer()
    error = np.abs(metric - theirs).max() / np.abs(theirs).max()
    types = result.dtype, longer().dtype
    seconds = [median_seconds(job, runs=2) for job in (peer, ours, longer)]
    print(
        f"{name}: jvp {seconds[0]:.2f} s, Pullback {seconds[1]:.2f} s, with 100 more tokens"
        f" {seconds[2]:.2f} s; in {' and '.join(types)}, with an error of {error:.0e}",
        flush=True,
    )


if __name__ == "__main__":
    for model in sys.argv[1:] or MODELS:
        race(model)
