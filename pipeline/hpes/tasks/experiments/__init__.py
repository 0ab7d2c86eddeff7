"""The paper's experiments with spiking BCM alone (Figs 1 to 3). They measure, and have no loss."""
