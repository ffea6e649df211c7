#!/bin/sh
# Installs Home Assistant's core into $1 for the tests, with the newer Python that it needs, from conda-forge.
# $2 is any Python that has pip.
set -eu
folder=$1
python=$2
packages="homeassistant==2026.12.4 paho-mqtt==2.1.0 aiohasupervisor==0.11.0
    SQLAlchemy==2.1.9 fnv-hash-fast==2.0.3 psutil-home-assistant==0.0.1"

[ "$(cat "$folder/finished" 2>/dev/null)" != "$packages" ] || exit 0
rm -rf "$folder"
# Its own copy of rattler, since the project's is being installed meanwhile.
"$python" -m pip install --quiet --target "$folder/tools" py-rattler
PYTHONPATH="$folder/tools" "$python" - "$folder/python" <<'END'
import asyncio, os, sys
from rattler import VirtualPackage, install, solve

async def main():
    records = await solve(["conda-forge"], ["python 3.14.*", "uv"], virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=os.path.abspath(sys.argv[1]), show_progress=False)

asyncio.run(main())
END
"$folder/python/bin/uv" pip install --quiet --python "$folder/python/bin/python" $packages
echo "$packages" > "$folder/finished"
