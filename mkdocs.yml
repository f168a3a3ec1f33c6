site_name: crossbuf
site_dir: build/site
theme: readthedocs
validation:
  omitted_files: warn
  anchors: warn
nav:
  - Guide: index.md
  - Installing: install.md
  - Toolkits: toolkits.md
  - Renderers and viewers: renderers.md
  - Observations: observations.md
  - Array libraries: arrays.md
  - Frames and batches: frames.md
  - Video and resizing: video.md
  - Ordering and lifetimes: ordering.md
  - Routes: routes.md
  - Support: support.md
  - Vulkan: vulkan.md
  - HIP: hip.md
  - Windows: windows.md
  - Handles: handles.md
  - Feeds: feeds.md
  - The viewer: viewer.md
  - Performance: performance.md
  - Limits: limits.md
  - Troubleshooting: troubleshooting.md
  - Migrating: migrating.md
  - Reference: reference.md
  - Adapters: adapters.md
  - Feed protocol: feed-protocol.md
  - Architecture: architecture.md
