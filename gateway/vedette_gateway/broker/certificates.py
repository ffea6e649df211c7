"""The broker's certificates, made on first use."""

from pathlib import Path

from filelock import FileLock


def ensure_certificates(keys: Path) -> Path:
    """Returns the authority's certificate."""
    keys.mkdir(0o700, parents=True, exist_ok=True)
    with FileLock(keys / "certificates.lock", mode=0o600):
        if not (keys / "ca.pem").exists():
            from vedette_gateway.broker.authority import create_certificates  # 12 MB that later runs do without

            create_certificates(keys)
    return keys / "ca.pem"
