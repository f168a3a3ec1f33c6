"""What every other layer builds on: errors, layouts, lifetimes and the device protocol."""
