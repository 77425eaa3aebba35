"""A session is one survey under review, with the tools that serve it. Every tab shares it."""

import threading
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from fieldkit.assist.jobs import Jobs
from fieldkit.assist.photo_views import PhotoViews
from fieldkit.core.errors import FieldkitError, InputError
from fieldkit.review.editor import BusyError, SurveyEditor
from fieldkit.review.listing import make_version
from fieldkit.server.looking import LookedAt
from fieldkit.survey.defect import Defect
from fieldkit.survey.surface import SurveySurface
from fieldkit.survey.survey import Survey

if TYPE_CHECKING:
    from fieldkit.assist.likeness import Likeness
    from fieldkit.assist.outlining import Outliner


class Session:
    """The tools that need the encoder are loaded when first used, so that the page opens quickly."""

    def __init__(self, out: Path) -> None:
        self.editor = SurveyEditor(out)
        self.out = out.resolve()
        self.jobs, self.jobs_started = Jobs(out), 0
        self.photo_views, self.looked_at = PhotoViews(), LookedAt(out)
        self._likeness_of: str | None = None

    @property
    def survey(self) -> Survey:
        """Return the survey without its defects."""
        return self.editor.survey

    def survey_with_defects(self) -> Survey:
        return replace(self.survey, defects=[one.defect for one in self.editor.defects()])

    @property
    def frame(self) -> str:
        """Return a token that changes when a run moves the surfaces, and so the pixels that a tab holds."""
        return make_version([(name, on.record.frame.to_json()) for name, on in self.survey.surfaces.items()])

    @property
    def has_running_job(self) -> bool:
        return bool((job := self.jobs.status()) and job.state == "running")

    def refresh(self) -> None:
        """Take in what other programs have saved. A job has the folder to itself until it ends."""
        if self.has_running_job:
            raise BusyError
        self.editor.changes_since(self.editor.revision)

    def surface(self, surface_id: str, frame: str | None = None) -> SurveySurface:
        """Return a surface. ``frame`` is the token under which a tab took its pixels."""
        if frame not in (None, self.frame):
            raise InputError("The survey has been redone meanwhile, and its surfaces have moved. Try again.")
        if not (on := self.survey.surfaces.get(surface_id)):
            raise InputError(f"The survey has no surface '{surface_id}'.")
        return on

    def defect(self, defect_id: str) -> Defect:
        if not (listed := self.editor.defect(defect_id)):
            raise InputError(f"The survey has no defect '{defect_id}'. It may have been deleted elsewhere.")
        return listed.defect

    def own_file(self, path: Path | None) -> Path | None:
        """Return a file only if it really lies in the survey's folder, whatever a name or a link says."""
        real = path and path.resolve()
        return real if real and real.is_relative_to(self.out) and real.is_file() else None

    @cached_property
    def outliner(self) -> "Outliner":
        from fieldkit.assist.outlining import Outliner

        return Outliner()

    def likeness(self) -> "Likeness":
        """Return the measure of likeness. It goes by colour and form until a thread has the features."""
        if self._likeness_of != (finished := self.survey.record.finished):
            self._likeness_of = finished
            threading.Thread(target=self._prepare_likeness, args=(self._likeness,), daemon=True).start()
        return self._likeness

    @cached_property
    def _likeness(self) -> "Likeness":
        from fieldkit.assist.likeness import Likeness

        return Likeness()

    def _prepare_likeness(self, likeness: "Likeness") -> None:
        with suppress(FieldkitError, OSError):  # The request that sorts meets the same fault, and shows it.
            likeness.prepare(self.survey_with_defects())

    def warm_up(self) -> None:
        """Find one defect's photos, which reads the relief and the poses that all the others will need."""
        with suppress(FieldkitError, OSError):  # The page's own request meets the same fault, and shows it.
            for one in self.editor.defects()[:1]:
                self.photo_views.views(self.survey, one.defect)

    def close(self) -> None:
        self.jobs.close()
