"""A whole site on one computer: a gateway, and simulated boards in simulated rooms."""
