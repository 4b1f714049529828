"""Timers."""

from collections.abc import Mapping
from datetime import UTC, datetime

from fxhost._bindings.common import json_data
from fxhost._bindings.schedules import Interval, Schedule, parse_schedule, time_zone
from fxhost._errors import BindingError
from fxhost._invoke.binding_type import Bound, PayloadError, Signal
from fxhost._invoke.values import Json
from fxhost._payload import brief
from fxhost.events import Timer

_NEVER = datetime.min.replace(tzinfo=UTC)


def schedule(trigger: Bound) -> Schedule:
    try:
        return parse_schedule(trigger.text("schedule"), time_zone(trigger.settings))
    except ValueError as error:
        raise BindingError(str(error)) from None


def wrap(payload: object = None) -> Timer | Json:
    """A plain payload is what the host would send, such as `{"IsPastDue": true}`."""
    data = json_data(payload)
    if data in (None, ""):
        return Timer()
    if not isinstance(data, Mapping) or data.keys() - {"IsPastDue", "Schedule", "ScheduleStatus"}:
        raise PayloadError(f"A timer has no body, and cannot take {brief(payload)}. Pass Timer().")
    return Json(data)


def deliver(trigger: Bound, timer: Timer | Json) -> Signal:
    plan = schedule(trigger)
    values = {"TimerTrigger": f"{trigger.clock.now.astimezone(plan.zone):%m/%d/%Y %H:%M:%S}"}
    if isinstance(timer, Json):
        return Signal(timer, values)
    last = trigger.time(timer.last).astimezone(plan.zone) if timer.last else _NEVER
    status = {
        "Last": last,
        "Next": trigger.time(timer.next).astimezone(plan.zone),
        "LastUpdated": last,
    }
    is_monitored = trigger.flag("useMonitor", default=True) and not plan.is_frequent
    info = {
        "Schedule": {"AdjustForDST": not isinstance(plan, Interval)},
        "ScheduleStatus": status if is_monitored else None,
        "IsPastDue": timer.past_due,
    }
    return Signal(info, values)
