"""The devices on the network: which there are, and what each usually does."""
