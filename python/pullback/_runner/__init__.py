"""The PyTorch runner: any graph as tensor operations, with no calculus and no geometry."""
