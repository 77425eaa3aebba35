"""This section gives the bills of quantities as tables."""

from fieldkit.export.quantities import FIGURES, BillLine, build_bills
from fieldkit.export.register import Register
from fieldkit.export.report.document import ReportBlock, ReportTable, Section, Text
from fieldkit.export.wording import NONE, figure, plural


def quantities_section(register: Register) -> Section | None:
    if not (outstanding := [defect for defect in register.defects if defect.outstanding]):
        return None
    blocks: list[ReportBlock] = [
        Text(
            "Accepted findings have been confirmed by the surveyor. Proposed findings have not, and may be "
            "wrong. Quantities are net, as seen, with no allowance for cutting back, waste or hidden damage."
            + " Repaired defects are left out."
            * (len(outstanding) < len(register.defects))
        )
    ]
    if not register.scaled:
        blocks.append(Text("This survey has no scale, so defects are counted but not measured.", "caution"))
    elif lacking := sum(defect.quantity is None for defect in outstanding):
        words = f"The table by repair code counts {plural(lacking, 'defect')} with no quantity."
        blocks.append(Text(f"{words} Measure these on site before pricing.", "caution"))
    for bill in build_bills(register):
        rows = [_row(line) for line in bill.lines]
        columns = "l" * (len(bill.head) - 1) + "wl" + "r" * len(FIGURES)
        blocks.append(
            ReportTable([*bill.head, "Unit", *FIGURES], columns, rows, f"Quantities {bill.title.lower()}")
        )
    return Section("Quantities", blocks, new_page=True)


def _row(line: BillLine) -> list[str]:
    cells = [*line.names, line.unit]
    for number, quantity in line.sums:
        whole = line.unit == "each" and quantity is not None
        cells += [f"{number:,}" if number else NONE, f"{quantity:g}" if whole else figure(quantity)]
    return cells
