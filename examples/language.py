"""Where distilgpt2 changes its mind between three prompts. Needs transformers."""

from transformers import AutoModelForCausalLM, AutoTokenizer

import pullback as pb

name = "distilbert/distilgpt2"
module, tokenizer = AutoModelForCausalLM.from_pretrained(name), AutoTokenizer.from_pretrained(name)
prompts = [f"The capital of {country} is" for country in ("France", "Japan", "Peru")]
embeddings = module.get_input_embeddings()(tokenizer(prompts, return_tensors="pt").input_ids)

geometry = pb.measure(
    module,
    pb.manifolds.span(*embeddings),  # France at (0, 0), Japan at (1, 0) and Peru at (0, 1)
    vary="inputs_embeds",
    grid=24,
    layers=["transformer.h.0[-1]", "transformer.h.4[-1]", "output[-1]"],
    ambient="fisher",
)
print(geometry)
geometry.figure().save("language.png")
