"""The networks as torch modules. Only training imports them."""
