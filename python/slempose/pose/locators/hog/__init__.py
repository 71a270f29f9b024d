"""Finding upper bodies: a HOG template proposes windows, and boosted trees judge the best of them."""
