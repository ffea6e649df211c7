"""The whole gateway held to a model: `world` makes random things happen to it, and `rules` judges."""
