"""The whole job: the stages, run in order."""

from fieldkit.pipeline.delivery import report, restore
from fieldkit.pipeline.job import Options
from fieldkit.pipeline.profile import Profile, load_profile
from fieldkit.pipeline.restoration import restore_settings
from fieldkit.pipeline.run import Inspection, inspect

__all__ = [
    "Inspection",
    "Options",
    "Profile",
    "inspect",
    "load_profile",
    "report",
    "restore",
    "restore_settings",
]
