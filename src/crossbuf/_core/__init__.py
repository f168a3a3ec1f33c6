"""What every other layer builds on: errors, leases, programs, and the classes that APIs implement."""
