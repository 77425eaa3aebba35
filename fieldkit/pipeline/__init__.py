"""This package runs the stages in order, for each kind of input."""

from fieldkit.pipeline.job import Options
from fieldkit.pipeline.profile import Profile, load_profile
from fieldkit.pipeline.rebuild import learn, remake_preview, report, restore
from fieldkit.pipeline.redo import redo
from fieldkit.pipeline.restoration import restore_settings
from fieldkit.pipeline.run import inspect

__all__ = [
    "Options",
    "Profile",
    "inspect",
    "learn",
    "load_profile",
    "redo",
    "remake_preview",
    "report",
    "restore",
    "restore_settings",
]
