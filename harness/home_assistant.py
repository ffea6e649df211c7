"""A real Home Assistant on loopback, joined to a broker."""

import json
import os
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

from harness.gateway import Process, free_port, wait_for

PYTHON = Path(sys.prefix, "servers/home-assistant/python/bin/python")


class HomeAssistant(Process):
    def __init__(self, folder, broker, past=()):
        """`past` has an entity, a state, its attributes and a time in seconds for each change, oldest first."""
        self.folder, self.port = folder, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        (folder / "configuration.yaml").write_text("")
        (folder / "plan.json").write_text(json.dumps({"port": self.port, "broker_port": broker.port, "past": past}))

    def start(self):
        assert shutil.which(PYTHON), "Home Assistant is missing; `make test` installs it"
        script = Path(__file__).with_name("home_assistant_core.py")
        log = self.folder / "log"
        with log.open("w") as errors:
            command = [PYTHON, "-I", script, self.folder]
            self.process = subprocess.Popen(command, stderr=errors, env={"PATH": os.environ["PATH"]})
        wait_for(lambda: (self.folder / "token").exists() or self.process.poll() is not None, 200)
        assert self.process.poll() is None, log.read_text()
        self._admin_token, self.token = (self.folder / "token").read_text().split()
        return self

    def call(self, path, body=None):
        headers = {"Authorization": f"Bearer {self._admin_token}"}
        request = urllib.request.Request(f"{self.url}/api/{path}", body and json.dumps(body).encode(), headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            return json.load(answer)

    def set(self, entity_id, state, attributes):
        self.call(f"states/{entity_id}", {"state": str(state), "attributes": attributes})

    def states(self):
        return {state["entity_id"]: state for state in self.call("states")}
