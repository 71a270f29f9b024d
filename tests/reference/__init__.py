"""Slow, obvious NumPy twins of the C++ kernels."""
