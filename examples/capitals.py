"""Where SmolLM2 changes its mind between two countries, and which attention heads make it so."""

import numpy as np
import pandas as pd
from transformers import pipeline

import pullback as pb

llm = pipeline("text-generation", "HuggingFaceTB/SmolLM2-135M-Instruct", device="cpu")
lands = """France Japan Peru Italy Spain Kenya China Greece Cuba Norway Poland Iran Ireland Syria
Sweden Chile Austria Canada Portugal Finland Hungary Australia Denmark Belgium"""
ids = np.array([llm.tokenizer.encode(f"The capital of {x} is the city of") for x in lands.split()])
model = pb.Model.from_torch(llm.model, ids, vary=(vary := "model.embed_tokens[3]"))
pairs = [pb.manifolds.span(*x) for x in pb.activations(model, vary, ids).reshape(12, 2, -1)]
heads = [f"model.layers.23.self_attn.o_proj:input[-1, {64 * n}:{64 * n + 64}]" for n in range(9)]
how = {"layers": ["model.layers.*[-1]", *heads, "output[-1]"], "grid": 40, "curvature": False}
whole = pb.survey(model, pairs, ambient="fisher", **how)
whole.figure(layers=[f"model.layers.{n}[-1]" for n in range(30)]).save("capitals.png")
for cut in [], [1, 4, 5], [0, 2, 3, 6, 7, 8]:  # heads of block 23 that are silenced
    state = {key: weight.clone() for key, weight in llm.model.state_dict().items()}
    state["model.layers.23.self_attn.o_proj.weight"].view(576, 9, 64)[:, cut] = 0
    found = pb.survey(model.with_weights(state), pairs, **how) if cut else whole
    ratios = map(pb.analyses.concentration, found, (x["output[-1]"].prediction for x in whole))
    print(f"without {cut}\n", pd.DataFrame(ratios).agg(["mean", "sem"]).T.round(2).to_string())
