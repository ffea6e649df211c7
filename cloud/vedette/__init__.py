"""RESTADM for your own table: learn its ordinary rows, and score later ones.

model = vedette.fit(frame)
model.score(frame)
model.save("pump.bundle")
"""

from vedette.model import Model, fit, load
from vedette_models.errors import VedetteError

__all__ = ["Model", "VedetteError", "fit", "load"]
