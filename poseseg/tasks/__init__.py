"""One LightningModule base per task: its steps, optimiser, scores and `predict`."""
