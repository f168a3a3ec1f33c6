"""How two devices share: one module per route, and the planner. Nothing here names an API."""
