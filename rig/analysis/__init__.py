"""Fitting, regression, comparison and reports. Each name is loaded on first use."""

from importlib import import_module
from typing import Any

_EXPORTS = {
    "rig.formats.tables.choices": "Choices Layout read_choices",
    "rig.analysis.behaviour": "block_switches describe matching reaction_times regret summarise",
    "rig.analysis.psychometrics": "psychometric",
    "rig.analysis.cohorts.fits": "fit_by",
    "rig.analysis.fits.comparison": "auc compare protected_exceedance",
    "rig.analysis.fits.fitting": "fit lag_weights",
    "rig.analysis.foraging": "HUMAN_GAME MOUSE_TASK Schedule ForagingTask simulate",
    "rig.analysis.harvest": "agents tune",
    "rig.analysis.fits.likelihood": "log_likelihood p_right",
    "rig.analysis.paper": "reproduce",
    "rig.analysis.parallel": "Workers",
    "rig.analysis.pooling": "pool_versions",
    "rig.analysis.fits.recovery": "recover recovered_lag_weights",
    "rig.analysis.regression": "regress",
    "rig.analysis.reports.reporting": "report",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'rig.analysis' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
