"""Generated network traffic. It is written to capture files, and never sent."""
