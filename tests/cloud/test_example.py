"""The worked example, from a public table through a push to an incident."""

import lzma
import re
import shlex
from pathlib import Path

import numpy as np

from harness.gateway import Client, RunningGateway, wait_for
from tests.cloud.test_loop import RunningHub
from vedette_gateway.store import incidents
from vedette_gateway.store.database import opened
from vedette_gateway.times import Clock

PAGE = (Path(__file__).parents[2] / "docs/example.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


def test_the_page_runs_and_the_pushed_model_names_the_columns_that_it_drew(public_data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for packed in public_data.glob("ServerMachineDataset/t*/machine-2-8.txt*"):
        plain = Path(packed.parents[1].name, packed.parent.name, "machine-2-8.txt")
        plain.parent.mkdir(parents=True)
        plain.write_bytes(lzma.decompress(packed.read_bytes()) if packed.suffix == ".xz" else packed.read_bytes())
    names = {}
    exec("".join(blocks("python")), names)
    assert Path("server.png").stat().st_size > 10_000
    assert names["is_labelled"][names["worst"]]

    hub = RunningHub(tmp_path)
    gateway = RunningGateway(tmp_path)
    gateway.run("pair", hub.pair("lab"))
    rows = names["rows"].loc[names["worst"] - 300 : names["worst"] + 20].to_numpy()
    with hub, gateway, Client(credentials=gateway.add_node("server")) as client:
        wait_for(lambda: "lab is reporting" in hub.run("hub", "sites", check=False).stdout)
        [push] = blocks("sh")
        assert "lab: installed" in hub.run(*shlex.split(push)[1:]).stdout
        wait_for(lambda: "machine_models" in gateway.status()["parts"])
        first_ms = Clock().wall_ms() - len(rows) * 60_000
        payloads = [
            {"boot": 1, "seq": seq, "ts": first_ms + seq * 60_000} | {f"c{n}": value for n, value in enumerate(row, 1)}
            for seq, row in enumerate(rows.tolist())
        ]
        for start in range(0, len(payloads), 50):
            client.send("server", payloads[start : start + 50])
        wait_for(lambda: gateway.status()["scored"] == len(payloads))
    with opened(gateway.state.database) as database:
        newest = next(one.incident for one in incidents.newest(database) if one.incident.kind == "anomaly")
    assert newest.severity == "alarm"
    assert np.isin([f"c{column + 1}" for column in names["columns"]], newest.channels).all()
