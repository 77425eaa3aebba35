"""``compare`` writes the changes between two surveys, and carries the earlier into the later if asked."""

from pathlib import Path

from fieldkit.comparison.changes import Comparison, compare_surveys
from fieldkit.comparison.job import guard_comparison, write_comparison
from fieldkit.pipeline.rebuild import carry_forward
from fieldkit.review import read_results


def compare(
    earlier: str | Path, later: str | Path, out: str | Path, *, carry: bool = False, overwrite: bool = False
) -> Comparison:
    """Compare two folders that ``inspect`` wrote, as they have been reviewed.

    Neither is written to, but with ``carry`` the later takes the earlier's numbers, notes and classes.
    """
    guard = guard_comparison(Path(out), overwrite)
    comparison = compare_surveys(read_results(earlier), read_results(later))
    if carry:
        comparison = comparison.after_carrying(carry_forward(comparison, overwrite=overwrite))
    write_comparison(comparison, Path(out), guard)
    return comparison
