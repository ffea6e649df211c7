"""Flashing, step by step. Everything that can be refused is refused before the first byte is written."""

from collections.abc import Callable
from pathlib import Path

from vedette_firmware.application import compiled_application
from vedette_firmware.credentials import add_key, read_credentials
from vedette_firmware.errors import FirmwareError
from vedette_firmware.flashing import layout, versions
from vedette_firmware.flashing.bootloader import Board, Bootloader
from vedette_firmware.flashing.chips import Chip
from vedette_firmware.flashing.choices import Choices, earlier_settings
from vedette_firmware.flashing.filesystem import build_image
from vedette_firmware.flashing.ports import BoardPort
from vedette_firmware.flashing.repl import Contents, UnreadableError, inspect
from vedette_firmware.flashing.unfinished import Unfinished
from vedette_firmware.flashing.unsent import load_queue, save_queue, saved_queues
from vedette_firmware.settings import NodeSettings, settings_files

_STOCK_FILES = {"boot.py"}
_LITTLEFS_MAGIC = b"littlefs"

Say = Callable[[str], None]


def flash_node(
    port: BoardPort, node_file: Path, choices: Choices, image: Path | None, discard: bool, say: Say
) -> NodeSettings:
    """Readings that the board has not delivered move into its new image, unless they are to be discarded."""
    credentials = read_credentials(node_file)
    node = credentials.node
    folder = node_file.parent
    with Bootloader(port) as bootloader:
        # First, because from the bootloader on the node does not run again until it is flashed.
        contents = _inspect(port, node, discard, say)
        board = bootloader.connect(say)
        say(f"Found an {board.chip.name} with {board.flash_bytes // 2**20} MB of flash on {port.name}.")

        present_table = bootloader.read(layout.TABLE_ADDRESS, layout.TABLE_BYTES)
        parts, region = _plan(board, image, contents, present_table, say)
        unfinished = Unfinished(folder, node, board.mac)
        interrupted = unfinished.load()
        if contents and not discard:
            _protect_contents(contents, node)
        elif not (discard or interrupted or saved_queues(folder, node)):
            _protect_files(bootloader, present_table, board.flash_bytes)

        on_board = earlier_settings(contents.settings) if contents else None
        settings = choices.settle(board.chip, on_board or interrupted)
        if not credentials.key:
            credentials = add_key(node_file, credentials)
            say(f"Added a key to {node_file}. For changes over the air, give it to the gateway: vedette node key FILE")
        files = compiled_application() | settings_files(credentials, settings)
        unfinished.save(settings)
        queue_file = None if discard else _save_unsent(contents, folder, node)
        if queue_file:
            files |= load_queue(queue_file)
        parts[region.address] = build_image(files, region.size)
        say(f"Writing {'MicroPython and ' if image else ''}the node {node}...")
        try:
            bootloader.write(parts, erase_all=bool(image))
        except FirmwareError as error:
            readings = f" Its unsent readings are safe in {queue_file}." if queue_file else ""
            raise FirmwareError(f"{error}{readings} The next try puts back what the board had.") from error
    unfinished.forget()
    if queue_file:
        say("Written and verified. The unsent readings are back on the board.")
        queue_file.unlink()
    else:
        say("Written and verified.")
    for path in saved_queues(folder, node):
        say(f"{path} holds readings from an earlier try. To deliver them, flash again once the node has caught up.")
    return settings


def _inspect(port: BoardPort, node: str, discard: bool, say: Say) -> Contents | None:
    try:
        return inspect(port, queue_of=None if discard else node, say=say)
    except UnreadableError:
        if discard:
            return None
        raise


def _plan(
    board: Board, image: Path | None, contents: Contents | None, table: bytes, say: Say
) -> tuple[dict[int, bytes], layout.Region]:
    """The MicroPython to write, if any, by address, and where the filesystem goes."""
    chip = board.chip
    if image is None:
        _require_micropython(chip, contents, table, say)
        return {}, layout.filesystem(table, board.flash_bytes)
    firmware, new_table = layout.read_image(image, chip)
    version = versions.version_in(firmware)
    if version and version < versions.OLDEST:
        raise FirmwareError(f"{image} is MicroPython {versions.dotted(version)}, which is too old: use {chip.download}")
    region = layout.filesystem(new_table, board.flash_bytes)
    if chip.image_address + len(firmware) > region.address:
        raise FirmwareError(f"{image} reaches into the board's filesystem: use {chip.download}")
    if caution := versions.caution(version):
        say(caution)
    return {chip.image_address: firmware}, region


def _require_micropython(chip: Chip, contents: Contents | None, table: bytes, say: Say) -> None:
    if contents and contents.version < versions.OLDEST:
        has = f"MicroPython {versions.dotted(contents.version)}, which is too old"
    elif not contents and not layout.is_micropython(table):
        has = "no MicroPython"
    else:
        if contents and (caution := versions.caution(contents.version)):
            say(caution)
        return
    raise FirmwareError(f"The board has {has}, and nothing was written. Download {chip.download} and add --image FILE")


def _protect_contents(contents: Contents, node: str) -> None:
    earlier = earlier_settings(contents.settings)
    others = sorted(set(contents.names) - _STOCK_FILES)
    if earlier is None and others:
        raise FirmwareError(f"The board holds another program's files ({', '.join(others[:5])}); --discard erases them")
    if earlier and contents.has_unsent and earlier.node != node:
        raise FirmwareError(
            f"The board holds unsent readings of {earlier.node}; let it deliver them, or give them up with --discard"
        )


def _protect_files(bootloader: Bootloader, table: bytes, flash_bytes: int) -> None:
    """For a board whose console did not answer."""
    if not layout.is_micropython(table):
        return
    region = layout.filesystem(table, flash_bytes)
    if _LITTLEFS_MAGIC in bootloader.read(region.address, 64):
        raise FirmwareError(
            "The board has files, perhaps unsent readings, but does not answer on its console; "
            "reset it without BOOT and try again, or give them up with --discard"
        )


def _save_unsent(contents: Contents | None, folder: Path, node: str) -> Path | None:
    """The file with the readings to carry over: the board's own, or those that an interrupted try left."""
    if contents and contents.queue:
        return save_queue(folder, node, contents.queue)
    return next(iter(saved_queues(folder, node)), None)
