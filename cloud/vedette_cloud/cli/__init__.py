"""The cloud's commands, which join `vedette` through entry points and import torch only when run."""
