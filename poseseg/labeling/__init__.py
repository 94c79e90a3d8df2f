"""Labels made by a model, for a person to correct."""

from poseseg.labeling.prelabel import Labelling, prelabel

__all__ = ["Labelling", "prelabel"]
