"""Folders that a cloud service keeps in step, which is unsafe for a database or an open journal."""

import os
from pathlib import Path

_ONEDRIVE_VARIABLES = ("OneDrive", "OneDriveConsumer", "OneDriveCommercial")
_SERVICES = {  # by the name of the folder; a work account adds " - Name" or " (Name)" to it
    "onedrive": "OneDrive",
    "dropbox": "Dropbox",
    "google drive": "Google Drive",
    "my drive": "Google Drive",
    "iclouddrive": "iCloud",
    "mobile documents": "iCloud",
    "cloudstorage": "a cloud service",
}


def cloud_service(path: Path) -> str | None:
    """The service that keeps this path in step with other computers, if one is known to."""
    roots = [Path(root) for name in _ONEDRIVE_VARIABLES if (root := os.environ.get(name))]
    if any(path.is_relative_to(root.resolve()) for root in roots):
        return "OneDrive"
    for part in path.parts:
        name = part.casefold().partition(" - ")[0].partition(" (")[0]
        if name in _SERVICES:
            return _SERVICES[name]
    return None
