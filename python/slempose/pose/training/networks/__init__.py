"""Training pose networks and locators. Only this package needs PyTorch to be installed."""
