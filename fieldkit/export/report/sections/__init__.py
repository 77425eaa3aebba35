"""Each module builds one section of a survey's report, and ``SECTIONS`` gives their order."""

from fieldkit.export.report.sections.coverage import coverage_section
from fieldkit.export.report.sections.drawings import drawings_section
from fieldkit.export.report.sections.method import method_section
from fieldkit.export.report.sections.notable_defects import notable_defects_section
from fieldkit.export.report.sections.previews import previews_section
from fieldkit.export.report.sections.quantities import quantities_section
from fieldkit.export.report.sections.schedule import schedule_section
from fieldkit.export.report.sections.summary import summary_section
from fieldkit.export.report.sections.works import works_section

# Each is given the register, and returns None if the survey has nothing for it.
SECTIONS = (
    summary_section,
    drawings_section,
    quantities_section,
    works_section,
    notable_defects_section,
    previews_section,
    coverage_section,
    method_section,
    schedule_section,
)
