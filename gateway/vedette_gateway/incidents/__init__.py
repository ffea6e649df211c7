"""What Vedette raises."""
