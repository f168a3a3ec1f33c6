"""A Vulkan compute shader fills a buffer, and an array library reads it.

Needs the `vulkan` package, and `glslangValidator` on the path.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import vulkan as vk

import crossbuf

SHADER = """#version 450
layout(binding = 0) buffer Values { float values[]; };
void main() { uint i = gl_GlobalInvocationID.x; values[i] = float(i * i); }
"""
COUNT = 8
STORAGE, COMPUTE = vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, vk.VK_PIPELINE_BIND_POINT_COMPUTE

with tempfile.TemporaryDirectory() as directory:
    command = ["glslangValidator", "-V", "--quiet", "--stdin", "-S", "comp", "-o", "shader.spv"]
    subprocess.run(command, input=SHADER.encode(), cwd=directory, check=True)
    code = Path(directory, "shader.spv").read_bytes()

# crossbuf's device and buffer, as the binding's handles.
vulkan = crossbuf.device("vulkan")
squares = crossbuf.buffer(COUNT, "float32", home=vulkan, guests=["cpu"])
device, queue = vk.ffi.cast("VkDevice", vulkan.device), vk.ffi.cast("VkQueue", vulkan.queue)
buffer = vk.ffi.cast("VkBuffer", squares.native.handle)

# Plain Vulkan: a pipeline, a descriptor for the buffer, and one dispatch.
slot = vk.VkDescriptorSetLayoutBinding(0, STORAGE, 1, vk.VK_SHADER_STAGE_COMPUTE_BIT)
slots = vk.vkCreateDescriptorSetLayout(device, vk.VkDescriptorSetLayoutCreateInfo(pBindings=[slot]), None)
layout = vk.vkCreatePipelineLayout(device, vk.VkPipelineLayoutCreateInfo(pSetLayouts=[slots]), None)
module = vk.vkCreateShaderModule(device, vk.VkShaderModuleCreateInfo(codeSize=len(code), pCode=code), None)
stage = vk.VkPipelineShaderStageCreateInfo(stage=vk.VK_SHADER_STAGE_COMPUTE_BIT, module=module, pName="main")
recipe = vk.VkComputePipelineCreateInfo(stage=stage, layout=layout)
pipeline = vk.vkCreateComputePipelines(device, None, 1, [recipe], None)[0]

room = vk.VkDescriptorPoolCreateInfo(maxSets=1, pPoolSizes=[vk.VkDescriptorPoolSize(STORAGE, 1)])
pool = vk.vkCreateDescriptorPool(device, room, None)
sets = vk.vkAllocateDescriptorSets(
    device, vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=[slots])
)
whole = vk.VkDescriptorBufferInfo(buffer, 0, squares.nbytes)
binding = vk.VkWriteDescriptorSet(
    dstSet=sets[0], descriptorCount=1, descriptorType=STORAGE, pBufferInfo=[whole]
)
vk.vkUpdateDescriptorSets(device, 1, [binding], 0, None)

family = vk.VkCommandPoolCreateInfo(queueFamilyIndex=vulkan.queue_family)
one = vk.VkCommandBufferAllocateInfo(
    commandPool=vk.vkCreateCommandPool(device, family, None), commandBufferCount=1
)
commands = vk.vkAllocateCommandBuffers(device, one)[0]
vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
vk.vkCmdBindPipeline(commands, COMPUTE, pipeline)
vk.vkCmdBindDescriptorSets(commands, COMPUTE, layout, 0, 1, sets, 0, None)
vk.vkCmdDispatch(commands, COUNT, 1, 1)
vk.vkEndCommandBuffer(commands)
vk.vkQueueSubmit(queue, 1, [vk.VkSubmitInfo(pCommandBuffers=[commands])], None)

# No fence and no barrier: the block comes after everything submitted. On a GPU, name "cuda"
# here and in guests=, and use torch.from_dlpack.
with squares, squares.access("cpu", "read") as array:
    print(np.from_dlpack(array))
