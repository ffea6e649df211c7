"""Units for systemd, and the gateway's signs of life to it."""

import os
import re
import socket
from contextlib import suppress
from pathlib import Path

WATCHDOG_S = 120

HARDENING = """\
UMask=0077
NoNewPrivileges=yes
ProtectSystem=strict
ProtectHome=read-only
PrivateTmp=yes
ProtectClock=yes
ProtectHostname=yes
ProtectKernelLogs=yes
ProtectKernelModules=yes
ProtectKernelTunables=yes
ProtectControlGroups=yes
ProtectProc=invisible
RestrictNamespaces=yes
RestrictRealtime=yes
RestrictSUIDSGID=yes
LockPersonality=yes
SystemCallArchitectures=native
SystemCallFilter=@system-service
SystemCallErrorNumber=EPERM
DevicePolicy=closed
"""


def notify(message: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as link:
            link.setblocking(False)
            link.sendto(message.encode(), re.sub("^@", "\0", address))


def quote(*words: object, variables: bool = True) -> str:
    """Words of a unit's line, in which nothing is expanded. `variables` says whether the line would expand them."""
    escapes = {"\\": "\\\\", '"': '\\"', "%": "%%", "\n": "\\n", "$": "$$" if variables else "$"}
    return " ".join('"' + str(word).translate(str.maketrans(escapes)) + '"' for word in words)


def gateway_unit(command: list[str], state: Path, user: str, *, serial: bool, capture: bool) -> str:
    serial_lines = "SupplementaryGroups=dialout\nDeviceAllow=char-ttyUSB rw\nDeviceAllow=char-ttyACM rw\n"
    capabilities = "CAP_NET_RAW" if capture else ""
    return f"""\
[Unit]
Description=Vedette gateway
After=network.target time-set.target
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart={quote(*command)}
User={user}
Restart=always
RestartSec=5
WatchdogSec={WATCHDOG_S}
TimeoutStartSec=300
KillMode=mixed
ReadWritePaths={quote(state, variables=False)}
CapabilityBoundingSet={capabilities}
AmbientCapabilities={capabilities}
RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6 AF_NETLINK{" AF_PACKET" * capture}
{HARDENING}{serial_lines * serial}
[Install]
WantedBy=multi-user.target
"""
