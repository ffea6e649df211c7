"""What the columns and labels of the public traffic tables mean."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, get_args

from vedette_cloud.datasets.table import ATTACK
from vedette_models.errors import DataError
from vedette_models.traffic.cic import COLUMNS as CIC_39
from vedette_models.traffic.classifier import BENIGN

Dataset = Literal["ciciot2023", "ciciomt2024", "netflow", "flows"]  # the last is any other labelled table

LABEL_COLUMNS = ("attack", "category", "label")  # the first that is present holds the class
NETFLOW_V1 = (
    *("L4_SRC_PORT", "L4_DST_PORT", "PROTOCOL", "L7_PROTO", "IN_BYTES", "OUT_BYTES", "IN_PKTS", "OUT_PKTS"),
    *("TCP_FLAGS", "FLOW_DURATION_MILLISECONDS"),
)
NETFLOW_V2 = (
    *NETFLOW_V1,
    *("CLIENT_TCP_FLAGS", "SERVER_TCP_FLAGS", "DURATION_IN"),
    *("DURATION_OUT", "MIN_TTL", "MAX_TTL"),
    *("LONGEST_FLOW_PKT", "SHORTEST_FLOW_PKT", "MIN_IP_PKT_LEN"),
    *("MAX_IP_PKT_LEN", "SRC_TO_DST_SECOND_BYTES", "DST_TO_SRC_SECOND_BYTES"),
    *("RETRANSMITTED_IN_BYTES", "RETRANSMITTED_IN_PKTS", "RETRANSMITTED_OUT_BYTES"),
    *("RETRANSMITTED_OUT_PKTS", "SRC_TO_DST_AVG_THROUGHPUT", "DST_TO_SRC_AVG_THROUGHPUT"),
    *("NUM_PKTS_UP_TO_128_BYTES", "NUM_PKTS_128_TO_256_BYTES", "NUM_PKTS_256_TO_512_BYTES"),
    *("NUM_PKTS_512_TO_1024_BYTES", "NUM_PKTS_1024_TO_1514_BYTES", "TCP_WIN_MAX_IN"),
    *("TCP_WIN_MAX_OUT", "ICMP_TYPE", "ICMP_IPV4_TYPE"),
    *("DNS_QUERY_ID", "DNS_QUERY_TYPE", "DNS_TTL_ANSWER"),
    *("FTP_COMMAND_RET_CODE",),
)
OLDER_CIC = ("flow_duration", "Duration", "Srate", "Drate", "urg_count", "Magnitue", "Radius", "Covariance", "Weight")
# Any other column is ignored, be it an address, a time or the label in disguise.
FEATURES = {*CIC_39, *OLDER_CIC, *NETFLOW_V2}


@dataclass(frozen=True)
class Schema:
    name: str
    datasets: tuple[Dataset, ...]
    signature: tuple[str, ...]  # columns by which it is recognised
    leaks: tuple[str, ...]  # columns that give the label away
    categories: tuple[str, ...] = ()


# The window size, and so `Number` and all sums, was chosen by class. The older `IAT` is the time of recording.
_OLDER_LEAKS = ("IAT", "Number", "Weight", "Tot sum")
_SUMS = ("Number", "Tot sum", "ack_count", "syn_count", "fin_count", "rst_count")
# These identify the test bed's few attacking machines.
_IDENTIFIERS = ("L4_SRC_PORT", "L4_DST_PORT", "MIN_TTL", "MAX_TTL", "DNS_QUERY_ID")
SERVICE_PORT = "L4_DST_PORT"  # the studies leave it out, and a model that is made for use reads it
SCHEMAS = (
    Schema("cic39", ("ciciot2023",), ("Time_To_Live", "Header_Length"), _SUMS),
    Schema("cic46", ("ciciot2023",), ("flow_duration", "Magnitue"), _OLDER_LEAKS),
    Schema("cic45", ("ciciomt2024",), ("IGMP", "Magnitue"), _OLDER_LEAKS),
    Schema("netflow", ("netflow",), ("IN_BYTES", "OUT_PKTS"), _IDENTIFIERS, ("PROTOCOL", "L7_PROTO", SERVICE_PORT)),
)
OWN = Schema("flows", ("flows",), (), ())
_SPELLINGS = {name.lower(): name for name in FEATURES} | {"magnitude": "Magnitue"}
# Each class, with a pattern that finds it in a label or a file name. The first match counts.
_CIC_CATEGORIES = {
    BENIGN: "benign",
    "DDoS": "ddos",
    "DoS": "dos",
    "Mirai": "mirai",
    "Recon": "recon|vulnerabilityscan",
    "Spoofing": "spoofing",
    "BruteForce": "brute.?force",
    "Malformed": "malformed",
    "Web": "web|backdoor|hijacking|injection|uploading|xss",
}


def dataset_named(name: str) -> Dataset:
    known: tuple[Dataset, ...] = get_args(Dataset)
    for dataset in known:
        if dataset == name.lower():
            return dataset
    raise DataError(f"there is no traffic data set {name!r}; choose from {', '.join(known)}")


def official_name(column: str) -> str:
    """The official spelling of a column's name, whatever its case."""
    return _SPELLINGS.get(column.strip().lower(), column.strip())


def find_schema(columns: Collection[str]) -> Schema | None:
    for schema in SCHEMAS:
        if all(name in columns for name in schema.signature):
            return schema
    return None


def category(label: str, schema: Schema) -> str | None:
    """The class of a label or a file name: `DDoS-UDP_Flood3.pcap.csv` is DDoS."""
    label = label.strip().lower()
    if label in ("0", "0.0", "1", "1.0"):
        return BENIGN if float(label) == 0 else ATTACK
    if schema.name == "netflow":
        return next((name for name in _CIC_CATEGORIES if name.lower() == label), label.capitalize())
    return next((name for name, pattern in _CIC_CATEGORIES.items() if re.search(pattern, label)), None)
