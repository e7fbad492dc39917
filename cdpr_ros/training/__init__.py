"""The training loop, and the losses and augmentation of each model."""
