"""What the limb models share: six rigid sticks, each at a cell and an angle of one grid."""
