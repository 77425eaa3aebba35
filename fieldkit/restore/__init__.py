"""Restoration previews: what a wall might look like repaired. See docs/restoration.md."""

from fieldkit.restore.job import Request, Restoration, restore_image
from fieldkit.restore.method import Method
from fieldkit.restore.outputs import Outputs
from fieldkit.restore.settings import RestoreSettings

__all__ = ["Method", "Outputs", "Request", "Restoration", "RestoreSettings", "restore_image"]
