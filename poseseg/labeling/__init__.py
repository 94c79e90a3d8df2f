"""Labels made by a model, for a person to correct."""

from poseseg.labeling.prelabel import Labelling, prelabel
from poseseg.labeling.skeletons import extract_skeletons

__all__ = ["Labelling", "extract_skeletons", "prelabel"]
