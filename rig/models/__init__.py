"""Baiting and the choice models, as plain scalar functions that need only the standard library."""

from rig.models.catalogue import all_models, get_model
from rig.models.chooser import Chooser
from rig.models.model import Model, Parameter

__all__ = ["Chooser", "Model", "Parameter", "all_models", "get_model"]
