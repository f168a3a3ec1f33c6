"""An OpenCL kernel computes on Vulkan's buffers. Needs crossbuf[opencl]."""

import numpy as np
import pyopencl as cl

import crossbuf

SOURCE = """
kernel void advance(global float *position, global const float *velocity, float seconds) {
    int i = get_global_id(0);
    position[i] += velocity[i] * seconds;
}
"""
COUNT = 8

# In a renderer, this is crossbuf.VulkanDevice(instance, physical_device, device, queue, family, ...).
vulkan = crossbuf.device("vulkan")
opencl = crossbuf.device("opencl", near=vulkan)
queue = opencl.native
advance = cl.Program(queue.context, SOURCE).build().advance

with (
    crossbuf.buffer(COUNT, "float32", home=vulkan, guests=[opencl]) as positions,
    crossbuf.buffer(COUNT, "float32", home=vulkan, guests=[opencl]) as velocities,
):
    print(positions.route(opencl))
    velocities.write(np.arange(COUNT))
    for _ in range(3):
        with crossbuf.access([positions, velocities], opencl) as (position, velocity):
            advance(queue, (COUNT,), None, position.data, velocity.data, np.float32(1))
        # Work submitted to Vulkan from here on sees the result in the VkBuffer positions.native.handle.
    print(positions.read())
