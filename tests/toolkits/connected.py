"""A plug-in that connects wgpu before any of its cases starts it."""

import crossbuf

crossbuf.connect_wgpu()
