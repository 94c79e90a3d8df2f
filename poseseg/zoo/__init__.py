"""Names, stored weights and the Hub."""

from poseseg.zoo.registry import list_models, load

__all__ = ["list_models", "load"]
