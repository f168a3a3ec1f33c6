"""Arrays in and out: their description, and conversion to and from a resource."""
