"""Hardened systemd units."""

import os
import subprocess
import sys
from pathlib import Path

from vedette_firmware.programs import find_program
from vedette_gateway.daemon.systemd import WATCHDOG_S
from vedette_models.errors import VedetteError
from vedette_models.files import write_atomically

SYSTEM_UNITS = Path("/etc/systemd/system")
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
"""
# USB bridges, native USB, and the two UARTs on a Pi's pins.
SERIAL_ACCESS = "SupplementaryGroups=dialout\n" + "".join(
    f"DeviceAllow=char-{group} rw\n" for group in ("ttyUSB", "ttyACM", "ttyAMA", "ttyS")
)
# systemd looks those device groups up once, at the start. They exist only while their modules are loaded.
SERIAL_MODULES = "modprobe@usbserial.service modprobe@cdc_acm.service"


def invoking_home() -> Path:
    """Under sudo, the home of whoever ran it."""
    return Path(f"~{os.environ.get('SUDO_USER', '')}").expanduser()


def service_unit(
    description: str,
    arguments: list[str],
    folder: Path,
    *,
    serial: bool = False,
    capture: bool = False,
    mosquitto: bool = True,
) -> str:
    """`folder` follows the arguments, is all that the service may write to, and its owner is who it runs as."""
    is_under_sudo = Path.home() != invoking_home()
    if mosquitto and find_program("mosquitto").is_relative_to(Path.home()) and is_under_sudo:
        raise VedetteError("the service needs Mosquitto on the system: sudo apt install mosquitto")
    devices = SERIAL_ACCESS if serial else ""
    modules = f"Wants={SERIAL_MODULES}\nAfter={SERIAL_MODULES}\n" if serial else ""
    return f"""\
[Unit]
Description={description}
After=network.target time-set.target
{modules}StartLimitIntervalSec=0

[Service]
Type=notify
Restart=always
RestartSec=5
WatchdogSec={WATCHDOG_S}
TimeoutStartSec=300
KillMode=mixed
DevicePolicy=closed
{_confined(arguments, folder, capture)}{devices}
[Install]
WantedBy=multi-user.target
"""


def scheduled_units(name: str, description: str, arguments: list[str], folder: Path) -> dict[str, str]:
    head = f"[Unit]\nDescription={description}\n"
    timer = (
        "[Timer]\nOnCalendar=Sun 03:00\nRandomizedDelaySec=1h\nPersistent=true\n\n[Install]\nWantedBy=timers.target\n"
    )
    service = f"After=vedette-hub.service\n\n[Service]\nType=oneshot\nNice=10\n{_confined(arguments, folder, False)}"
    return {f"{name}.service": head + service, f"{name}.timer": f"{head}\n{timer}"}


def install_units(files: dict[str, str], started: list[str], folder: Path | None) -> None:
    """Into another `folder`, they are only written."""
    if not folder and not os.access(SYSTEM_UNITS, os.W_OK):
        raise VedetteError(
            f"{SYSTEM_UNITS} is not writable; run this with sudo, or write the units elsewhere with --units"
        )
    for name, text in files.items():
        write_atomically((folder or SYSTEM_UNITS) / name, text.encode())
        print(f"Wrote {(folder or SYSTEM_UNITS) / name}")
    if folder:
        return
    for arguments in (["daemon-reload"], ["enable", *started], ["restart", *started]):
        done = subprocess.run(["systemctl", *arguments], capture_output=True, text=True)
        if done.returncode:
            raise VedetteError(f"systemctl {' '.join(arguments)} failed: {' '.join(done.stderr.split())}")


def _confined(arguments: list[str], folder: Path, capture: bool) -> str:
    capabilities = "CAP_NET_RAW" if capture else ""
    families = ["AF_UNIX", "AF_INET", "AF_INET6", "AF_NETLINK"]
    if capture:
        families.append("AF_PACKET")
    command = [sys.executable, "-m", "vedette_gateway", *arguments, folder]
    return f"""\
ExecStart={" ".join(_quote(word).replace("$", "$$") for word in command)}
User={folder.owner()}
ReadWritePaths={_quote(folder)}
CapabilityBoundingSet={capabilities}
AmbientCapabilities={capabilities}
RestrictAddressFamilies={" ".join(families)}
{HARDENING}"""


def _quote(word: object) -> str:
    return '"' + str(word).translate(str.maketrans({"\\": "\\\\", '"': '\\"', "%": "%%", "\n": "\\n"})) + '"'
