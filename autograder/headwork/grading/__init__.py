"""Assignment + submission + seed → result. Every command that gives a score comes through here."""
