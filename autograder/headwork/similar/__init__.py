"""Which submissions resemble each other. It informs a person, and changes no score."""
