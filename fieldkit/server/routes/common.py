"""This module reads a request, and tells the page what has changed since it last asked."""

import json
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from time import monotonic
from typing import Annotated, Any, Self

from flask import abort, current_app, request
from pydantic import BaseModel, Field

from fieldkit.assist.jobs import JobStatus
from fieldkit.core.errors import InputError
from fieldkit.review.editor import BusyError
from fieldkit.review.listing import make_version
from fieldkit.review.reshaping import MAX_VERTICES
from fieldkit.server.describing import Json, describe_defects, describe_survey
from fieldkit.server.session import Session
from fieldkit.store.transaction import find_first_look
from fieldkit.survey.surface import SurveySurface

_RECHECK_S = 5  # Photos and previews come and go with no change to the GeoPackage.

Pixel = Annotated[float, Field(ge=-1e7, le=1e7)]
PointsPx = Annotated[list[tuple[Pixel, Pixel]], Field(max_length=MAX_VERTICES)]
BoxPx = tuple[Pixel, Pixel, Pixel, Pixel]  # left, top, right and bottom


def current_session() -> Session:
    return current_app.extensions["session"]


class Body(BaseModel):
    """This is the JSON of a request. ``frame`` says under which run the tab took its pixels."""

    frame: str | None = None

    @classmethod
    def read(cls) -> Self:
        return cls.model_validate(request.get_json())


class OnSurface(Body):
    surface: str

    @property
    def on(self) -> SurveySurface:
        return current_session().surface(self.surface, self.frame)


class FieldEdit(Body):
    """One field of a form has been filled in, where the tab showed the value ``was``."""

    name: str
    value: str | bool | None
    was: str | bool | None
    overrule: bool = False

    def require_unchanged(self, stored: object, label: str) -> None:
        if not self.overrule and (stored or None) not in (self.was or None, self.value or None):
            abort(409, f'{label} has been changed elsewhere meanwhile, to "{stored or ""}".')


def begin_edit() -> Session:
    """Return the session, up to date with the file, for an edit that depends on more than its defects."""
    (session := current_session()).refresh()
    return session


def reply_saved(touched: Iterable[str] = (), **others: Any) -> Json:
    """Answer an edit that has been committed. ``touched`` are the defects that it changed.

    The editor made an edit of defects itself, so it need not read the whole file to learn of it.
    """
    reply = {"touched": list(touched), **others}
    with suppress(InputError):  # An error now would make the page take the edit for unsaved, and repeat it.
        reply["changes"] = describe_changes(refresh=not reply["touched"])
    return reply


def describe_changes(*, refresh: bool = True) -> Json:
    """Describe what changed after the revision, and the version of the survey, that the request names."""
    session, since = current_session(), request.args.get("since", 0, int)
    job = session.jobs.status()  # This comes first, so that a finished job's results come with it.
    try:
        changes = session.editor.changes_since(since, refresh=refresh)
    except InputError as error:
        if job and job.state == "running":  # It is putting its files in place.
            raise BusyError from error
        raise
    ended = job and (session.jobs_started, job.state)
    parts = *session.survey.surfaces.values(), *session.survey.catalogue.classes
    causes = parts, session.looked_at.additions, ended, monotonic() // _RECHECK_S
    survey = describe_survey_once(session, causes)
    return {
        "revision": changes.revision,
        "defects": describe_defects(changes.defects, session.survey),
        "removed": changes.removed,
        "survey": None if survey["version"] == request.args.get("survey") else survey,
        "job": job and _describe_job(job, session),
    }


def _describe_job(job: JobStatus, session: Session) -> Json:
    copied = ("kind", "state", "step", "done", "total", "time_left", "error")
    return {name: getattr(job, name) for name in copied} | {
        "number": session.jobs_started,
        "warnings": [one.text for one in job.messages if one.is_warning],
        "has_first_look": bool(find_first_look(session.out)),
    }


@lru_cache(1)
def describe_survey_once(session: Session, _causes: tuple[object, ...]) -> Json:
    """Describe the survey again only when something has happened that may have changed it."""
    survey = describe_survey(session)
    return survey | {"version": make_version(json.dumps(survey))}
