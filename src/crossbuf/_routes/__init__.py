"""How two devices share: one module per route, and the planner. Nothing here imports an API package."""
