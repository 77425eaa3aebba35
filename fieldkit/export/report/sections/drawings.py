"""This section draws the plan and each elevation to scale, with every defect numbered."""

from fieldkit.export.register import Register
from fieldkit.export.report.document import Section
from fieldkit.export.report.drafter import draw_sheets
from fieldkit.export.wording import plural


def drawings_section(register: Register) -> Section | None:
    remarks = {
        name: (f"{plural(len(defects), 'defect')}. " * bool(defects) + register.describe_grade(name)).strip()
        for name, defects in register.on.items()
    }
    sheets = draw_sheets(register, register.drawings, remarks)
    return Section("Drawings", sheets, appendix=True) if sheets else None
