"""What an instructor hands out or uploads."""
