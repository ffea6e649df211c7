"""Simulated nodes on a real gateway, for changes over the air."""

import json
import shutil
from contextlib import ExitStack
from pathlib import Path

from harness.gateway import RunningGateway
from tests.support.node_site import WIFI, stored_by, until
from vedette_firmware import application
from vedette_firmware.credentials import Credentials, new_key
from vedette_firmware.flashing.filesystem import build_image
from vedette_firmware.settings import NodeSettings, settings_files
from vedette_firmware.simulator.board import SimulatedBoard
from vedette_firmware.simulator.world import World
from vedette_gateway.broker.accounts import Accounts, new_password
from vedette_gateway.broker.certificates import ensure_certificates
from vedette_gateway.broker.node_keys import NodeKeys
from vedette_gateway.commands.requests import send
from vedette_gateway.commands.types import ReloadAccounts
from vedette_gateway.updates.nodes.changes import load_changes
from vedette_gateway.updates.nodes.request import NewSettings, set_command, update_command

NODE_SOURCES = Path(__file__).parents[2] / "firmware" / "node"


def changed_application(name="app.py", old="_CTRL_C =", new="LATER = 1\n_CTRL_C ="):
    """The application's folder with one edit, by default a harmless one."""
    source = application.application_sources()[name].decode()
    assert old in source
    edited = application.compile_sources({name: source.replace(old, new, 1).encode()})
    return application.replaceable(application.own_bytecode() | edited)


def edited_sources(folder):
    shutil.copytree(NODE_SOURCES, folder)
    with (folder / "app.py").open("a") as file:
        file.write("LATER = 1\n")
    return folder


class Fleet(ExitStack):
    def __init__(self, folder, settings=""):
        super().__init__()
        self.folder = folder
        self.gateway = RunningGateway(folder, settings)
        self.state = self.gateway.state
        self.boards, self.logins = {}, {}

    def __enter__(self):
        self.enter_context(self.gateway)
        return self

    def login(self, node):
        """As `vedette node add`, without the time that a command takes to start."""
        ca = ensure_certificates(self.state.keys).read_text()
        login = Credentials(
            node=node, password=new_password(), key=new_key(), ca=ca, hosts=["127.0.0.1"], port=self.gateway.port
        )
        Accounts(self.state.keys).set(node, login.password)
        send(self.state, ReloadAccounts())
        return login

    def add(self, node, settings=None, login=None, littlefs=False, files=None, **world):
        self.logins[node] = login = login or self.login(node)
        NodeKeys(self.state.keys).set(node, login.key)
        files = files or application.compiled_application()
        files |= settings_files(login, settings or NodeSettings(wifi=WIFI))
        flash = build_image(files, 2 << 20) if littlefs else files
        world = World(**{"speed": 20, "bh1750": "counting"} | world)
        self.boards[node] = self.enter_context(SimulatedBoard(self.folder / node, flash, world))
        return self.boards[node]

    def readings(self, node):
        return [reading for reading in stored_by(self.gateway) if reading.node == node]

    def await_readings(self, node, n_more=1):
        n_before = len(self.readings(node))
        until(lambda: len(self.readings(node)) >= n_before + n_more, explain=self.explain)
        return self.readings(node)[-1]

    def set(self, *nodes, **settings):
        return self._send(set_command(self.state, nodes, NewSettings(**settings)))

    def update(self, *nodes, files):
        return self._send(update_command(self.state, nodes, files))

    def changes(self, rollout):
        return {change.node: change for change in load_changes(self.state).changes if change.rollout == rollout}

    def outcome(self, rollout, seconds=90):
        until(lambda: not any(change.is_pending for change in self.changes(rollout).values()), seconds, self.explain)
        return {node: change.describe() for node, change in self.changes(rollout).items()}

    def settings_of(self, node):
        return json.loads((self.boards[node].directory / "files" / "settings.json").read_text())

    def explain(self):
        return self.gateway.log[-2500:] + "".join(board.transcript[-700:].decode() for board in self.boards.values())

    def _send(self, command):
        send(self.state, command)
        return command.rollout
