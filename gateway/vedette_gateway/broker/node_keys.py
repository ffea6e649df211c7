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
        """None also if it cannot be read, which must not end the gateway."""
        try:
            return (self._folder / check_name(node)).read_text(errors="replace").strip()
        except OSError:
            return None

    def set(self, node: str, key: str) -> None:
        write_atomically(self._folder / check_name(node), key.encode(), secret=True)

    def remove(self, node: str) -> None:
        (self._folder / check_name(node)).unlink(missing_ok=True)
