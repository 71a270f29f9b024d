"""Averaged subgradient descent step by step, and the structured hinge loss by listing every choice."""

import itertools

import numpy as np


def descend(loss, start, order, rates, shrinkage, averaging, smoothing=None):
    weights, mean, losses = start.astype(float), start.astype(float), []
    for step, (sample, rate) in enumerate(zip(order, rates, strict=True)):
        value, gradient = loss(sample, weights)
        direction = gradient if smoothing is None else smoothing @ gradient
        weights = weights - rate * (direction + shrinkage * (weights - start))
        mean += (weights - mean) * (averaging + 1) / (step + averaging + 1)
        losses.append(value)
    return mean, losses


def hinge_loss(sample, bins, weights):
    variables, pairs, weight = sample

    def counts(choice):
        """How often the choice meets each weight; None if it is forbidden."""
        met = [(kind, features[:, at]) for (kind, features, _), at in zip(variables, choice, strict=True)]
        met += [(kind, features[:, choice[a], choice[b]]) for kind, a, b, features in pairs]
        chosen = [bins[kind][feature, byte] for kind, values in met for feature, byte in enumerate(values)]
        return None if -1 in chosen else np.bincount(chosen, minlength=len(weights))

    truth, found = counts([0] * len(variables)), []
    for choice in itertools.product(*(range(len(errors)) for *_, errors in variables)):
        if (own := counts(choice)) is not None:
            error = sum(errors[at] for (*_, errors), at in zip(variables, choice, strict=True))
            found.append((weight * (error + weights @ (own - truth)), weight * (own - truth)))
    return max(found, key=lambda each: each[0])
