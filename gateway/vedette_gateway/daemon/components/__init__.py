"""The daemon's parts. Each imports its libraries as it starts, so that what is not set up costs nothing."""

from vedette_gateway.daemon.components.brokers import Brokers
from vedette_gateway.daemon.components.clock import ClockWatch
from vedette_gateway.daemon.components.detection import DetectionWatch
from vedette_gateway.daemon.components.heartbeat import HeartbeatOutput
from vedette_gateway.daemon.components.home_assistant import HomeAssistantOutput
from vedette_gateway.daemon.components.incident_topic import IncidentTopicOutput
from vedette_gateway.daemon.components.influx import InfluxOutput
from vedette_gateway.daemon.components.node_changes import NodeChanges
from vedette_gateway.daemon.components.notifications import Notifications
from vedette_gateway.daemon.components.own_broker import OwnBroker
from vedette_gateway.daemon.components.page import Page
from vedette_gateway.daemon.components.promotion import Promotion
from vedette_gateway.daemon.components.retention import Retention
from vedette_gateway.daemon.components.room_models import RoomModels
from vedette_gateway.daemon.components.sensor_search import SensorSearch
from vedette_gateway.daemon.components.serial_ports import SerialPorts
from vedette_gateway.daemon.components.sources import SourceInput
from vedette_gateway.daemon.components.traffic import TrafficWatch
from vedette_gateway.daemon.components.uplink import HubUplink
from vedette_gateway.daemon.context import DaemonComponent

# In the order that they start. Notifications come first, so that they stop last.
COMPONENTS: tuple[type[DaemonComponent], ...] = (
    Notifications,
    OwnBroker,
    Brokers,
    SourceInput,
    SensorSearch,
    SerialPorts,
    NodeChanges,
    ClockWatch,
    DetectionWatch,
    Retention,
    RoomModels,
    Promotion,
    TrafficWatch,
    HubUplink,
    IncidentTopicOutput,
    HomeAssistantOutput,
    InfluxOutput,
    HeartbeatOutput,
    Page,
)
