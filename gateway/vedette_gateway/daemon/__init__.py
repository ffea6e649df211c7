"""The running gateway: the loop that joins the stages, and what keeps it alive."""
