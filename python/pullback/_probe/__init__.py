"""`pullback.torch.Probe`. Its graphs are built in Rust, and run by the PyTorch runner."""
