"""Stronger models from the Hugging Face Hub, through the `transformers` extra, behind the same `predict`."""

from poseseg.models.transformers_hub.detector import HubDetector
from poseseg.models.transformers_hub.vitpose import ViTPose

__all__ = ["HubDetector", "ViTPose"]
