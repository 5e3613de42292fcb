"""What an index stores on disk, and how each part is read."""
