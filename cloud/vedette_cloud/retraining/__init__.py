"""From a site's history to a model that is better there, or to a report that says why not."""
