from .filter_array import Ground, find_ground
from .filter_file import filter_cloud
from .objects import PointClass
from .settings import GroundSettings
from .wall import press_cloth

__all__ = ["Ground", "GroundSettings", "PointClass", "filter_cloud", "find_ground", "press_cloth"]
