"""Exported graphs, and the engines that run them. Knows tensors and files, and no model."""
