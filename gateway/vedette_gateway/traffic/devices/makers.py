"""Who made a device, from the IEEE's register as the aiooui package carries it."""

import re
import threading

_LEGAL_FORMS = "inc incorporated corp corporation corporate co company ltd limited llc gmbh ag ab oy bv b.v s.a pty pte"
_LEGAL_ENDING = re.compile(rf"[ ,]+({'|'.join(map(re.escape, _LEGAL_FORMS.split()))})\b.*", re.IGNORECASE)
_loading = threading.Lock()


def maker_of(hardware: str) -> str | None:
    import asyncio

    import aiooui

    with _loading:
        if not aiooui.is_loaded():
            asyncio.run(aiooui.async_load())
    maker = aiooui.get_vendor(hardware)
    return maker and _LEGAL_ENDING.sub("", maker)
