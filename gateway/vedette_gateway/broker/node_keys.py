"""The key that seals each node's orders. It is apart from the node's password, which its broker sees."""

from pathlib import Path

from vedette_gateway.broker.accounts import check_name
from vedette_models.files import write_atomically


class NodeKeys:
    def __init__(self, keys: Path) -> None:
        self._folder = keys / "nodes"

    def names(self) -> list[str]:
        return sorted(path.name for path in self._folder.glob("[!.]*"))

    def get(self, node: str) -> str | None:
        path = self._folder / check_name(node)
        return path.read_text(errors="replace").strip() if path.exists() else None

    def set(self, node: str, key: str) -> None:
        write_atomically(self._folder / check_name(node), key.encode(), secret=True)

    def remove(self, node: str) -> None:
        (self._folder / check_name(node)).unlink(missing_ok=True)
