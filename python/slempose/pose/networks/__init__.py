"""What the methods built on neural networks share. Only training and `deep` need PyTorch."""
