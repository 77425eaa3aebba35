from .job import Options
from .profile import Profile, load_profile
from .rebuild import learn, remake_preview, report, restore
from .rerun import redo
from .restoration import restore_settings
from .run import inspect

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
