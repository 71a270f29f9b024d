"""Networks: our own as graphs, and pretrained ones. Nothing here loads PyTorch until it is needed."""
