"""Features, networks, bundles and scoring, shared by the gateway and the cloud."""
