"""Backbones, necks and heads that more than one model uses. They map tensors to tensors and know nothing else."""
