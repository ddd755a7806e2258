"""What runs on a course platform: each turns the one result into the platform's own format."""
