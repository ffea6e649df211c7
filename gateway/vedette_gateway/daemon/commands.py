"""Carries out commands, on the main loop, whether they came from the page or the command line."""

from functools import partial
from typing import assert_never

from msgspec.structs import asdict

from vedette_gateway.commands import types as commands
from vedette_gateway.commands.types import Command, Result
from vedette_gateway.daemon.context import Context
from vedette_gateway.daemon.settings_keeper import SettingsKeeper
from vedette_gateway.daemon.supervisor import Supervisor
from vedette_gateway.pipeline import site_events
from vedette_gateway.records.pause import Pause
from vedette_gateway.store import devices, incidents, journal
from vedette_gateway.store.database import transaction
from vedette_gateway.store.incidents import StoredIncident
from vedette_gateway.store.journal import Acknowledgement
from vedette_gateway.times import HOUR_MS, MINUTE_MS
from vedette_models.errors import VedetteError, explain


def execute(command: Command, context: Context, supervisor: Supervisor, keeper: SettingsKeeper) -> Result:
    try:
        result = _execute(command, context, supervisor, keeper)
    except (VedetteError, OSError) as error:
        return Result("refused", explain(error))
    context.vitals.publish()  # so that `status` shows the change as soon as the command returns
    return result


def _execute(command: Command, context: Context, supervisor: Supervisor, keeper: SettingsKeeper) -> Result:
    pipeline = context.pipeline
    match command:
        case commands.ReloadSettings():
            keeper.reload()
        case commands.RestoreSettings():
            keeper.restore()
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
            pipeline.forget_channels(node, channels)
        case commands.Acknowledge() | commands.Mute() | commands.MarkNormal():
            return _act_on_incident(command, context)
        case commands.EditEntry() | commands.DescribeNodes() | commands.AddSource():
            keeper.edit(partial(_edited, command))
        case commands.ConnectBroker() | commands.ConnectAssistant():
            keeper.edit(partial(_edited, command))
        case commands.RemoveSources(node):
            keeper.edit(partial(_edited, command))
            return _execute(commands.RemoveNode(node), context, supervisor, keeper)
        case commands.StartPause():
            return _start_pause(command, context)
        case commands.EndPause():
            return _end_pause(command, context)
        case commands.LabelDevice(hardware, label):
            if not devices.set_label(context.database, hardware, (label or "").strip()):
                return Result("not found", "There is no such device")
        case commands.ChangeNodes():
            _check_period(command, context)
            context.rollouts.add(command)
        case commands.CancelChanges(nodes, rollout):
            context.rollouts.cancel(nodes, rollout)
        case _:
            assert_never(command)
    return Result()


def _reload_accounts(supervisor: Supervisor) -> None:
    for component in supervisor.components:
        component.reload_accounts()


def _check_period(command: commands.ChangeNodes, context: Context) -> None:
    """What a limit is set to catch could otherwise come and go between two readings."""
    pipeline = context.pipeline
    for limit in context.settings.limits_by_node():
        if command.period_s and 0 < limit.minutes * 60 < command.period_s:
            for node in command.sealed_settings:
                has_channel = node in pipeline.nodes and limit.channel in pipeline.nodes[node].channels
                if limit.node == node or (limit.node is None and has_channel):
                    raise VedetteError(
                        f"{node} has a limit on {limit.channel} for {limit.minutes:g} min, which a period of "
                        f"{command.period_s} s could miss; choose at most {limit.minutes * 60:g} s, or change the limit"
                    )


def _act_on_incident(command: commands.IncidentCommand, context: Context) -> Result:
    database = context.database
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
            if not incident.can_be_normal:
                return Result("refused", f"A {incident.kind} incident cannot be marked as normal")
            context.pipeline.mark_normal(incident, command.on)
    return Result()


def _acknowledge(command: commands.Acknowledge, stored: StoredIncident, context: Context) -> None:
    database = context.database
    if command.all:
        others = site_events.open_others(database, stored)
    else:
        others = site_events.acknowledged_with(database, stored, context.settings)
    with transaction(database):
        for member in (stored, *others):
            if member.acknowledged != command.on or command.note:
                number = member.incident.id
                incidents.set_acknowledged(database, number, command.on)
                said = Acknowledgement(context.clock.wall_ms(), number, command.on, command.by, command.note)
                journal.add_acknowledgement(database, said)


def _edited(command: commands.SettingsCommand, text: str) -> str:
    from vedette_gateway.settings import edit  # tomlkit, which most runs do without

    match command:
        case commands.EditEntry():
            return edit.with_entry(text, command.name, command.old, command.new)
        case commands.DescribeNodes():
            return edit.with_nodes(text, command.nodes)
        case commands.AddSource():
            return edit.with_source(text, command.source, command.label)
        case commands.RemoveSources():
            return edit.without_sources(text, command.node)
        case commands.ConnectBroker():
            return edit.with_section(text, "other_broker", asdict(command))
        case commands.ConnectAssistant():
            return edit.with_section(text, "home_assistant", asdict(command))


def _start_pause(command: commands.StartPause, context: Context) -> Result:
    pipeline = context.pipeline
    nodes = tuple(dict.fromkeys([*command.nodes, *context.settings.members(command.group)]))
    if not nodes or not set(command.nodes) <= pipeline.known_nodes().keys():
        return Result("refused", "Choose a group, or nodes that the gateway knows, to pause")
    now_ms = context.clock.wall_ms()
    journal.add_pause(
        context.database, Pause(nodes, now_ms, now_ms + round(command.minutes * MINUTE_MS), command.reason)
    )
    pipeline.reload_pauses()
    return Result()


def _end_pause(command: commands.EndPause, context: Context) -> Result:
    pipeline = context.pipeline
    pause = next((pause for pause in pipeline.pauses.single if pause.id == command.pause), None)
    if pause is None:
        return Result("not found", "There is no such pause")
    journal.end_pause(context.database, pause, context.clock.wall_ms())
    pipeline.reload_pauses()
    return Result()
