from .job import Restoration, restore_image
from .method import Method, Request
from .outputs import Outputs
from .settings import RestoreSettings

__all__ = ["Method", "Outputs", "Request", "Restoration", "RestoreSettings", "restore_image"]
