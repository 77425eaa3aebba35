from .core.errors import InputError
from .pipeline import Options, inspect, report
from .pipeline.comparing import compare
from .review import open_survey
from .survey.defect import Defect
from .survey.survey import Survey

__version__: str
__all__ = ["Defect", "InputError", "Options", "Survey", "compare", "inspect", "open_survey", "report"]
