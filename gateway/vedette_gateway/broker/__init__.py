"""The Mosquitto that the gateway runs for its nodes: certificates, accounts and supervision."""
