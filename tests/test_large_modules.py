"""A large module's matrices are read where they lie, in their own type, and never changed."""

import tempfile

import numpy as np
import pytest
import torch
import transformers
from conftest import relative_error
from torch import nn

import pullback as pb
from pullback._torch import loans

TORUS = pb.manifolds.torus()
POINT = torch.tensor([[np.cos(1), np.sin(1), np.cos(2), np.sin(2)]])


@pytest.fixture(autouse=True)
def copied(monkeypatch):
    """Makes every module large, and gives the shapes of the matrices that were copied after all."""
    shapes, own = [], loans.Loans._own
    monkeypatch.setattr(loans, "LARGE_MODULE", 0)
    monkeypatch.setattr(loans, "LARGE_MATRIX", 64)
    monkeypatch.setattr(loans.Loans, "_own", lambda x, y: shapes.append(y.shape) or own(x, y))
    return shapes


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_language_model_is_converted_with_no_copy_and_no_file(copied, monkeypatch, dtype):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 48, "vocab_size": 90, "num_hidden_layers": 1}
    config = transformers.LlamaConfig(**sizes, num_attention_heads=2, tie_word_embeddings=True)
    module, ids = transformers.LlamaForCausalLM(config).to(dtype), torch.tensor([[3, 1, 4]])
    monkeypatch.delattr(tempfile, "TemporaryDirectory")
    model = pb.Model.from_torch(module, ids, vary="model.embed_tokens", layers="output")
    assert not copied

    module.double()
    embedded = module.model.embed_tokens(ids).detach()
    theirs = module(inputs_embeds=embedded).logits.detach().numpy()
    assert relative_error(model.run(embedded, dtype="float64"), theirs) < 1e-5


class Meddling(nn.Module):
    """It rewrites one matrix through a view, and another as it looks up a row."""

    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(4, 16), nn.Linear(16, 16)
        self.table = nn.Embedding(8, 16, max_norm=1.0)

    def train(self, mode=True):
        self.second.weight.data.t().mul_(2)
        return super().train(mode)

    def forward(self, x):
        return self.second(self.first(x).tanh()) + self.table(torch.tensor([2]))


def test_a_module_that_writes_to_its_matrices_gets_copies_of_those(copied):
    torch.manual_seed(0)
    module = Meddling()
    before = {name: x.clone() for name, x in module.state_dict().items()}
    ours = pb.activations(module, "output", POINT)
    assert set(copied) == {(16, 16), (8, 16)}
    assert all(x.equal(before[name]) for name, x in module.state_dict().items())
    assert relative_error(ours, module.eval()(POINT.float()).detach().numpy()) < 1e-6


def test_new_weights_replace_those_on_loan():
    torch.manual_seed(0)
    first, second = (nn.Sequential(nn.Linear(4, 32), nn.Tanh()).bfloat16() for _ in range(2))
    model = pb.Model.from_torch(first, POINT).with_weights(second)
    theirs = second.double()(POINT).detach().numpy()
    assert relative_error(pb.jet(model, TORUS, [1, 2], dtype="float64").value, theirs) < 1e-12
