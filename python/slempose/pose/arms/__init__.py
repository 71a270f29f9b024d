"""What the models of joints share: people as two mirrored arms, compact HOG, and a guess at the pose."""
