"""This section gives the bills of quantities as tables."""

from fieldkit.export.quantities import FIGURES, BillLine, build_bills
from fieldkit.export.register import Register
from fieldkit.export.report.document import ReportBlock, ReportTable, Section, Text
from fieldkit.export.wording import NONE, figure, plural


def quantities_section(register: Register) -> Section | None:
    if not (outstanding := [defect for defect in register.defects if defect.outstanding]):
        return None
    is_reviewed = all(defect.status == "accepted" for defect in outstanding)
    words = "Quantities are net, as seen, with no allowance for cutting back, waste or hidden damage."
    words += " Repaired defects are left out." * (len(outstanding) < len(register.defects))
    words += " The surveyor has not confirmed the proposed findings, which may be wrong." * (not is_reviewed)
    blocks: list[ReportBlock] = [Text(words, "lead")]
    if not (register.scaled or register.close_ups):
        blocks.append(Text("This survey has no scale, so defects are counted but not measured.", "caution"))
    elif lacking := sum(defect.quantity is None for defect in outstanding):
        words = f"The table by repair code counts {plural(lacking, 'defect')} with no quantity."
        blocks.append(Text(f"{words} Measure these on site before pricing.", "caution"))
    figures = ["Number", "Quantity"] if is_reviewed else FIGURES
    for bill in build_bills(register):
        if bill.head[0] == "Surface" and len(register.survey.surfaces) == 1:
            continue  # It would repeat the table by class.
        head = [*bill.head, "Unit", *figures]
        rows = [_row(line)[: len(head)] for line in bill.lines]
        columns = "l" * (len(bill.head) - 1) + "wl" + "r" * len(figures)
        blocks.append(ReportTable(head, columns, rows, f"Quantities {bill.title.lower()}"))
    return Section("Quantities", blocks)


def _row(line: BillLine) -> list[str]:
    cells = [*line.names, line.unit]
    for number, quantity in line.sums:
        whole = line.unit == "each" and quantity is not None
        cells += [f"{number:,}" if number else NONE, f"{quantity:g}" if whole else figure(quantity)]
    return cells
