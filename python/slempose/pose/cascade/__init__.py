"""What `cps` and `stretchable` start with: from a picture to a few hundred likely states for each limb."""
