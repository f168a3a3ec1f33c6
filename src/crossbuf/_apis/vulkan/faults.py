"""What Vulkan's drivers, and the drivers that import from them, are known to get wrong."""

from ..._core.driver_faults import DriverFault
from ..._core.wine import under_wine

IMPORTS_NEED_SPARE_BYTES = DriverFault(
    who="Mesa's llvmpipe",
    symptom="cannot import a buffer into OpenGL unless 8 spare bytes follow it",
    source="GL_OUT_OF_MEMORY from glNamedBufferStorageMemEXT on Mesa 22.3, 25.0 and 26",
    response="enlarges each exportable buffer's allocation",
    affects=lambda context: "llvmpipe" in context.name,
)
DISOWNS_HOST_IMPORT = DriverFault(
    who="SwiftShader",
    symptom="lists VK_EXT_external_memory_host but reports that no buffer can use it",
    source="PhysicalDevice::getProperties in src/Vulkan/VkPhysicalDevice.cpp",
    response="imports no host memory there",
    affects=lambda context: "SwiftShader" in context.name,
)
HIDES_HOST_IMPORT = DriverFault(
    who="Wine",
    symptom="reports that no buffer can use host memory, whatever the driver below it can do",
    source="a run of Wine 8 on lavapipe, where the import works",
    response="tries such an import once, and goes by the result",
    affects=lambda context: under_wine(),
)
MAPS_PAST_THE_END = DriverFault(
    who="SwiftShader",
    symptom="imports a descriptor that is shorter than the allocation, and crashes on first use",
    source="OpaqueFdExternalMemory::allocateBuffer in src/Vulkan/VkDeviceMemoryExternalLinux.hpp",
    response="measures the descriptor first",
    affects=lambda context: "SwiftShader" in context.name,
)

FAULTS = (IMPORTS_NEED_SPARE_BYTES, DISOWNS_HOST_IMPORT, HIDES_HOST_IMPORT, MAPS_PAST_THE_END)
