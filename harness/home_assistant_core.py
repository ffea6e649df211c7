"""Runs under Home Assistant's own Python: its core on loopback, with no analytics, network discovery or frontend.

Its folder holds `plan.json`, with the ports and the states of the past. Once it is up, it writes there an
administrator's token and an ordinary user's.
"""

import asyncio
import json
import sys
from datetime import timedelta
from pathlib import Path

from homeassistant import auth, bootstrap, config_entries, core, loader
from homeassistant.helpers import recorder
from homeassistant.setup import async_setup_component

INTEGRATIONS = ("homeassistant", "http", "auth", "websocket_api", "api", "recorder", "history", "config", "mqtt")


async def main(folder):
    plan = json.loads((folder / "plan.json").read_text())
    config = {"http": {"server_host": ["127.0.0.1"], "server_port": plan["port"]}, "recorder": {"commit_interval": 0}}
    hass = core.HomeAssistant(str(folder))
    hass.config.skip_pip = True
    loader.async_setup(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, config)
    await bootstrap.async_load_base_functionality(hass)
    hass.auth = await auth.auth_manager_from_config(hass, [], [])
    recorder.async_initialize_recorder(hass)
    for name in INTEGRATIONS:
        assert await async_setup_component(hass, name, config), name
    flow = await hass.config_entries.flow.async_init("mqtt", context={"source": "user"})
    others = {"set_client_cert": False, "set_ca_cert": "off", "transport": "tcp"}
    broker = {"broker": "127.0.0.1", "port": plan["broker_port"], "other_settings": others}
    done = await hass.config_entries.flow.async_configure(flow["flow_id"], broker)
    assert done["type"] == "create_entry", done
    await hass.async_start()
    for entity_id, state, attributes, time_s in plan["past"]:
        hass.states.async_set(entity_id, state, attributes, timestamp=time_s)
    await recorder.get_instance(hass).async_block_till_done()
    tokens = []
    for group in ("system-admin", "system-users"):
        user = await hass.auth.async_create_user(group, group_ids=[group])
        refresh = await hass.auth.async_create_refresh_token(
            user, client_name="tests", token_type="long_lived_access_token", access_token_expiration=timedelta(days=1)
        )
        tokens.append(hass.auth.async_create_access_token(refresh))
    (folder / "token.new").write_text("\n".join(tokens))
    (folder / "token.new").rename(folder / "token")
    await asyncio.Event().wait()


asyncio.run(main(Path(sys.argv[1])))
