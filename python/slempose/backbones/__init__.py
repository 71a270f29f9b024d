"""Optional pretrained networks. Nothing here loads PyTorch until a network is asked for."""
