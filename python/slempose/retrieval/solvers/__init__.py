"""The three ways to fit a pool of negatives: linear, full-rank and low-rank. A solver never changes."""
