"""The memory and the time that a random Llama of 1.5 billion parameters in bfloat16 takes.

    python large_model.py

The peak is counted from the moment at which the module stands, and includes converting it.
"""

import time
from pathlib import Path

import torch
import transformers
from timing import peak_mib

import pullback as pb

SIZES = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 16}
HEADS = {"num_attention_heads": 32, "num_key_value_heads": 8}
VARIED = "model.embed_tokens[3]"

if __name__ == "__main__":
    config = transformers.LlamaConfig(**SIZES, **HEADS, vocab_size=128256)
    module = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    ids = torch.tensor([[464, 3139, 286, country, 318] for country in (4881, 2869, 25768)])
    # This makes Linux forget the peak so far.
    Path("/proc/self/clear_refs").write_text("5")
    base, start = peak_mib(), time.perf_counter()
    print(f"{module.num_parameters():,} parameters; the process holds {base / 1024:.1f} GiB")

    def report(step: str) -> None:
        global start
        beyond, seconds = (peak_mib() - base) * 2**20 / 1e9, time.perf_counter() - start
        print(f"{step:22} {seconds:6.1f} s, with a peak so far of {beyond:.2f} GB more", flush=True)
        start = time.perf_counter()

    span = pb.manifolds.span(*pb.activations(module, VARIED, {"input_ids": ids}))
    model = pb.Model.from_torch(module, ids, vary=VARIED, layers="output")
    report("converting")
    how = {"layers": "output[-1]", "ambient": "fisher", "progress": False}
    for step in ("measuring 4 × 4", "and again"):
        result = pb.measure(model, span, grid=4, **how)
        report(step)
    print(result)
