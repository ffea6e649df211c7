"""Trains the network further on machines' own rows. Learning a machine needs none of this; see tables/learning.py."""

from collections.abc import Iterable
from dataclasses import replace

from vedette_cloud.training.restadm.network import Plan, train_network
from vedette_models.bundles.file import Bundle, load_bundle, starter_path
from vedette_models.tables.model import Rows, latest_rows

N_ROOMS = 2  # simulated, with their tables, so that it does not forget other kinds of series


def network_for(machines: Iterable[Rows], plan: Plan) -> Bundle:
    """It starts from the starter, unless the plan names another bundle or the paper's widths."""
    if plan.preset == "edge" and not plan.start_from:
        plan = replace(plan, start_from=load_bundle(starter_path("sensors")))
    return train_network(replace(plan, n_rooms=N_ROOMS), tables=[latest_rows(rows).values for rows in machines])
