"""Carries out commands, on the main loop, whether they came from the page or the command line."""

from typing import assert_never

from vedette_gateway.commands import types as commands
from vedette_gateway.commands.types import Command, Result
from vedette_gateway.daemon.context import Context
from vedette_gateway.daemon.supervisor import Supervisor
from vedette_gateway.pipeline.gone_channels import forget_channels
from vedette_gateway.pipeline.marks import can_be_normal, mark_normal
from vedette_gateway.records.pause import Pause
from vedette_gateway.settings.editable import Editable
from vedette_gateway.settings.load import parse_settings, read_text
from vedette_gateway.store import devices, incidents, journal
from vedette_gateway.store.database import transaction
from vedette_gateway.store.incidents import StoredIncident
from vedette_gateway.store.journal import Acknowledgement
from vedette_gateway.times import HOUR_MS, MINUTE_MS
from vedette_models.errors import VedetteError
from vedette_models.files import write_atomically


def execute(command: Command, context: Context, supervisor: Supervisor) -> Result:
    try:
        result = _execute(command, context, supervisor)
    except VedetteError as error:
        return Result("refused", str(error))
    except OSError as error:
        return Result("refused", f"{error.filename}: {error.strerror}" if error.filename else str(error))
    context.vitals.publish()  # so that `status` shows the change as soon as the command returns
    return result


def _execute(command: Command, context: Context, supervisor: Supervisor) -> Result:
    pipeline = context.pipeline
    match command:
        case commands.ReloadSettings():
            supervisor.reload_settings()
        case commands.ReloadModels():
            for component in supervisor.components:
                component.reload_models()
        case commands.ReloadAccounts():
            _reload_accounts(supervisor)
        case commands.RemoveNode(node):
            _reload_accounts(supervisor)
            context.rollouts.cancel([node])
            if node in pipeline.nodes:
                pipeline.retire(node)
            pipeline.run_clock()  # which ends its silence
        case commands.RelearnNode(node):
            if node in pipeline.nodes:
                pipeline.relearn(node)
        case commands.ForgetChannels(node, channels):
            forget_channels(pipeline, node, channels)
        case commands.Acknowledge() | commands.Mute() | commands.MarkNormal():
            return _act_on_incident(command, context)
        case commands.EditEntry() | commands.DescribeNodes():
            _edit_settings(command, context, supervisor)
        case commands.StartPause():
            return _start_pause(command, context)
        case commands.EndPause():
            return _end_pause(command, context)
        case commands.LabelDevice(hardware, label):
            if not devices.set_label(pipeline.database, hardware, (label or "").strip()):
                return Result("not found", "There is no such device")
        case commands.ChangeNodes():
            _check_period(command, context)
            context.rollouts.add(command)
        case commands.CancelChanges(nodes):
            context.rollouts.cancel(nodes)
        case _:
            assert_never(command)
    return Result()


def _reload_accounts(supervisor: Supervisor) -> None:
    for component in supervisor.components:
        component.reload_accounts()


def _check_period(command: commands.ChangeNodes, context: Context) -> None:
    """What a limit is set to catch could otherwise come and go between two readings."""
    pipeline = context.pipeline
    for limit in pipeline.detector.settings.limits_by_node():
        if command.period_s and 0 < limit.minutes * 60 < command.period_s:
            for node in command.sealed_settings:
                has_channel = node in pipeline.nodes and limit.channel in pipeline.nodes[node].channels
                if limit.node == node or (limit.node is None and has_channel):
                    raise VedetteError(
                        f"{node} has a limit on {limit.channel} for {limit.minutes:g} min, which a period of "
                        f"{command.period_s} s could miss; choose at most {limit.minutes * 60:g} s, or change the limit"
                    )


def _act_on_incident(command: commands.IncidentCommand, context: Context) -> Result:
    database = context.pipeline.database
    stored = incidents.by_id(database, command.incident)
    if stored is None:
        return Result("not found", "There is no such incident")
    incident = stored.incident
    match command:
        case commands.Acknowledge():
            _acknowledge(command, stored, context)
        case commands.Mute():
            until_ms = context.clock.wall_ms() + int(command.hours * HOUR_MS) if command.hours else 0
            incidents.set_mute(database, incident, until_ms)
        case commands.MarkNormal():
            if not can_be_normal(incident):
                return Result("refused", f"A {incident.kind} incident cannot be marked as normal")
            mark_normal(context.pipeline, incident, command.on)
    return Result()


def _acknowledge(command: commands.Acknowledge, stored: StoredIncident, context: Context) -> None:
    if stored.acknowledged == command.on and not command.note:
        return
    database = context.pipeline.database
    covered = [stored]
    if stored.site_event and stored.incident.closed is None:  # a word on what is over must silence nothing else
        members = incidents.site_event_members(database, stored.site_event)
        covered = [member for member in members if member.incident.closed is None]
    with transaction(database):
        for member in covered:
            incidents.set_acknowledged(database, member.incident.id, command.on)
            said = Acknowledgement(context.clock.wall_ms(), member.incident.id, command.on, command.by, command.note)
            journal.add_acknowledgement(database, said)


def _edit_settings(command: commands.SettingsCommand, context: Context, supervisor: Supervisor) -> None:
    from vedette_gateway.settings import edit  # tomlkit, which most runs do without

    path = context.settings_file.resolve()  # a link stays a link
    old = read_text(path) if path.exists() else ""
    saved = parse_settings(old, path)
    running = context.pipeline.detector.settings
    if (Editable.of(saved), saved.notify) != (Editable.of(running), running.notify):
        raise VedetteError(f"{path.name} is empty, or has only just been changed; look at it, and try again")
    if isinstance(command, commands.EditEntry):
        new = edit.with_entry(old, command.name, command.old, command.new)
    else:
        new = edit.with_nodes(old, command.nodes)
    write_atomically(path, new.encode(), secret=True)
    try:
        supervisor.reload_settings()
    except VedetteError:
        write_atomically(path, old.encode(), secret=True)
        raise


def _start_pause(command: commands.StartPause, context: Context) -> Result:
    pipeline = context.pipeline
    nodes = tuple(dict.fromkeys([*command.nodes, *pipeline.detector.settings.members(command.group)]))
    if not nodes or not set(command.nodes) <= pipeline.nodes.keys() | pipeline.silence.expected:
        return Result("refused", "Choose a group, or nodes that the gateway knows, to pause")
    now_ms = context.clock.wall_ms()
    pipeline.detect()
    journal.add_pause(
        pipeline.database, Pause(nodes, now_ms, now_ms + round(command.minutes * MINUTE_MS), command.reason)
    )
    pipeline.detector.set_single_pauses(journal.pauses(pipeline.database))
    return Result()


def _end_pause(command: commands.EndPause, context: Context) -> Result:
    pipeline = context.pipeline
    pause = next((pause for pause in pipeline.detector.pauses.single if pause.id == command.pause), None)
    if pause is None:
        return Result("not found", "There is no such pause")
    pipeline.detect()
    journal.end_pause(pipeline.database, pause, context.clock.wall_ms())
    pipeline.detector.set_single_pauses(journal.pauses(pipeline.database))
    return Result()
