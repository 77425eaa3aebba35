"""The late settings apply after the defects have been found. A folder keeps its own through later runs."""

from typing import Any, TypeAlias

from fieldkit.core.messages import inform
from fieldkit.pipeline.profile import Profile, load_profile, shipped_profiles
from fieldkit.survey.record import RunRecord

_Tables: TypeAlias = dict[str, dict[str, Any]]

# Each group is kept or replaced as a whole.
_GROUPS = (("severity",), ("classes", "repairs"), ("prices",), ("report",))
_KEYS = {key for keys in _GROUPS for key in keys}
_SUPERFICIAL = "condition_superficial"


def change_late_settings(before: RunRecord, profile: Profile) -> _Tables:
    """Return a folder's late settings once it is given a profile. A shipped profile resets them all."""
    old, new = _read_tables(before), _dump_tables(profile)
    tables = new if new in _shipped_tables() else _keep_unset(old, new)
    _inform_of_losses(old, tables)
    return tables


def inherit_late_settings(before: RunRecord, now: RunRecord) -> _Tables:
    """Return the late settings of a new run into a folder."""
    tables = _keep_unset(old := _read_tables(before), _read_tables(now))
    _inform_of_losses(old, tables)
    return tables


def _keep_unset(old: _Tables, new: _Tables) -> _Tables:
    """Return ``new``, with the user's own groups that it does not set, and shipped classes that it lacks."""
    shipped, default = _shipped_tables(), _dump_tables(load_profile())

    def is_own(tables: _Tables, keys: tuple[str, ...]) -> bool:
        return all(any(one[key] != tables[key] for key in keys) for one in shipped)

    kept = [key for keys in _GROUPS if is_own(old, keys) and not is_own(new, keys) for key in keys]
    if kept:
        inform(
            f"The folder keeps its own settings of: {', '.join(kept)}. 'fieldkit report --profile facade' "
            "resets them."
        )
    tables = new | {key: new[key] | _differences(old[key], default[key]) for key in kept}
    # Defects may have been drawn in the classes of a shipped profile, such as stone.
    lacking = {
        name: kind
        for name, kind in old["classes"].items()
        if name not in tables["classes"] and any(kind == one["classes"].get(name) for one in shipped)
    }
    classes, report = tables["classes"] | lacking, tables["report"]
    superficial = [name for name in old["report"][_SUPERFICIAL] if name in classes.keys() - new["classes"]]
    report = report | {_SUPERFICIAL: list(dict.fromkeys([*report[_SUPERFICIAL], *superficial]))}
    return tables | {"classes": classes, "report": report}


def _inform_of_losses(old: _Tables, new: _Tables) -> None:
    default = _dump_tables(load_profile())
    lost = [
        f"{key}.{name}"
        for key in sorted(_KEYS)
        for name in _differences(old[key], default[key])
        if new[key].get(name) == default[key].get(name)
    ]
    if lost:
        inform(f"This profile does not set these, so the folder no longer has them: {', '.join(lost)}.")


def _differences(table: dict[str, Any], default: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in table.items() if value != default.get(name)}


def _shipped_tables() -> list[_Tables]:
    return [_dump_tables(load_profile(name)) for name in shipped_profiles()]


def _read_tables(record: RunRecord) -> _Tables:
    """Return a run's late settings, with the defaults of the keys that an earlier release did not have."""
    stored = {key: table for key, table in record.settings.tables.items() if key in _KEYS}
    return _dump_tables(Profile.model_validate(stored))


def _dump_tables(profile: Profile) -> _Tables:
    return profile.model_dump(mode="json", include=_KEYS)
