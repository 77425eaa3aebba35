"""Each module builds one section of a survey's report, and ``SECTIONS`` gives the order of those printed."""

from fieldkit.export.report.sections.authored import brief_section, recommendations_section, signature_section
from fieldkit.export.report.sections.condition import condition_section
from fieldkit.export.report.sections.coverage import coverage_section
from fieldkit.export.report.sections.deformation import deformation_section
from fieldkit.export.report.sections.drawings import drawings_section
from fieldkit.export.report.sections.method import method_section
from fieldkit.export.report.sections.notable_defects import notable_defects_section
from fieldkit.export.report.sections.photo_schedule import photo_schedule_section
from fieldkit.export.report.sections.previews import previews_section
from fieldkit.export.report.sections.quantities import quantities_section
from fieldkit.export.report.sections.schedule import schedule_section
from fieldkit.export.report.sections.summary import summary_section
from fieldkit.export.report.sections.works import works_section

# Each is given the register, and returns None if the survey has nothing for it.
SECTIONS = (
    summary_section,
    brief_section,
    recommendations_section,
    condition_section,
    notable_defects_section,
    quantities_section,
    works_section,
    coverage_section,
    signature_section,
    schedule_section,
    drawings_section,
    deformation_section,
    previews_section,
    method_section,
)
CLOSE_UP_SECTIONS = (
    summary_section,
    brief_section,
    recommendations_section,
    photo_schedule_section,
    quantities_section,
    works_section,
    coverage_section,
    signature_section,
    previews_section,
    method_section,
)
