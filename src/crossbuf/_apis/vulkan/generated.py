"""Generated from the Vulkan registry by tools/generate_vulkan.py. Do not edit."""

# fmt: off
# ruff: noqa: E501

ACCESS_HOST_READ_BIT = 8192
ACCESS_HOST_WRITE_BIT = 16384
ACCESS_MEMORY_READ_BIT = 32768
ACCESS_MEMORY_WRITE_BIT = 65536
BUFFER_USAGE_INDEX_BUFFER_BIT = 64
BUFFER_USAGE_INDIRECT_BUFFER_BIT = 256
BUFFER_USAGE_STORAGE_BUFFER_BIT = 32
BUFFER_USAGE_STORAGE_TEXEL_BUFFER_BIT = 8
BUFFER_USAGE_TRANSFER_DST_BIT = 2
BUFFER_USAGE_TRANSFER_SRC_BIT = 1
BUFFER_USAGE_UNIFORM_BUFFER_BIT = 16
BUFFER_USAGE_UNIFORM_TEXEL_BUFFER_BIT = 4
BUFFER_USAGE_VERTEX_BUFFER_BIT = 128
COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT = 4
ERROR_DEVICE_LOST = -4
ERROR_FORMAT_NOT_SUPPORTED = -11
ERROR_INCOMPATIBLE_DRIVER = -9
ERROR_INITIALIZATION_FAILED = -3
ERROR_INVALID_EXTERNAL_HANDLE = -1000072003
ERROR_MEMORY_MAP_FAILED = -5
ERROR_OUT_OF_DEVICE_MEMORY = -2
ERROR_OUT_OF_HOST_MEMORY = -1
ERROR_TOO_MANY_OBJECTS = -10
EXTERNAL_MEMORY_FEATURE_DEDICATED_ONLY_BIT = 1
EXTERNAL_MEMORY_FEATURE_EXPORTABLE_BIT = 2
EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT = 4
EXTERNAL_MEMORY_HANDLE_TYPE_D3D12_HEAP_BIT = 32
EXTERNAL_MEMORY_HANDLE_TYPE_D3D12_RESOURCE_BIT = 64
EXTERNAL_MEMORY_HANDLE_TYPE_DMA_BUF_BIT_EXT = 512
EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT = 128
EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT = 1
EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_BIT = 2
EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_WIN32_KMT_BIT = 4
EXTERNAL_SEMAPHORE_FEATURE_EXPORTABLE_BIT = 1
EXTERNAL_SEMAPHORE_FEATURE_IMPORTABLE_BIT = 2
EXTERNAL_SEMAPHORE_HANDLE_TYPE_D3D12_FENCE_BIT = 8
EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT = 1
EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_WIN32_BIT = 2
EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_WIN32_KMT_BIT = 4
FILTER_NEAREST = 0
FORMAT_B8G8R8A8_SRGB = 50
FORMAT_B8G8R8A8_UNORM = 44
FORMAT_D32_SFLOAT = 126
FORMAT_FEATURE_BLIT_DST_BIT = 2048
FORMAT_FEATURE_BLIT_SRC_BIT = 1024
FORMAT_FEATURE_COLOR_ATTACHMENT_BIT = 128
FORMAT_FEATURE_SAMPLED_IMAGE_BIT = 1
FORMAT_FEATURE_STORAGE_IMAGE_BIT = 2
FORMAT_FEATURE_TRANSFER_DST_BIT = 32768
FORMAT_FEATURE_TRANSFER_SRC_BIT = 16384
FORMAT_R16G16B16A16_SFLOAT = 97
FORMAT_R16G16B16A16_SINT = 96
FORMAT_R16G16B16A16_SNORM = 92
FORMAT_R16G16B16A16_UINT = 95
FORMAT_R16G16B16A16_UNORM = 91
FORMAT_R16G16B16_SFLOAT = 90
FORMAT_R16G16B16_SINT = 89
FORMAT_R16G16B16_SNORM = 85
FORMAT_R16G16B16_UINT = 88
FORMAT_R16G16B16_UNORM = 84
FORMAT_R16G16_SFLOAT = 83
FORMAT_R16G16_SINT = 82
FORMAT_R16G16_SNORM = 78
FORMAT_R16G16_UINT = 81
FORMAT_R16G16_UNORM = 77
FORMAT_R16_SFLOAT = 76
FORMAT_R16_SINT = 75
FORMAT_R16_SNORM = 71
FORMAT_R16_UINT = 74
FORMAT_R16_UNORM = 70
FORMAT_R32G32B32A32_SFLOAT = 109
FORMAT_R32G32B32A32_SINT = 108
FORMAT_R32G32B32A32_UINT = 107
FORMAT_R32G32B32_SFLOAT = 106
FORMAT_R32G32B32_SINT = 105
FORMAT_R32G32B32_UINT = 104
FORMAT_R32G32_SFLOAT = 103
FORMAT_R32G32_SINT = 102
FORMAT_R32G32_UINT = 101
FORMAT_R32_SFLOAT = 100
FORMAT_R32_SINT = 99
FORMAT_R32_UINT = 98
FORMAT_R8G8B8A8_SINT = 42
FORMAT_R8G8B8A8_SNORM = 38
FORMAT_R8G8B8A8_SRGB = 43
FORMAT_R8G8B8A8_UINT = 41
FORMAT_R8G8B8A8_UNORM = 37
FORMAT_R8G8B8_SINT = 28
FORMAT_R8G8B8_SNORM = 24
FORMAT_R8G8B8_UINT = 27
FORMAT_R8G8B8_UNORM = 23
FORMAT_R8G8_SINT = 21
FORMAT_R8G8_SNORM = 17
FORMAT_R8G8_UINT = 20
FORMAT_R8G8_UNORM = 16
FORMAT_R8_SINT = 14
FORMAT_R8_SNORM = 10
FORMAT_R8_UINT = 13
FORMAT_R8_UNORM = 9
IMAGE_ASPECT_COLOR_BIT = 1
IMAGE_ASPECT_DEPTH_BIT = 2
IMAGE_ASPECT_MEMORY_PLANE_0_BIT_EXT = 128
IMAGE_CREATE_MUTABLE_FORMAT_BIT = 8
IMAGE_LAYOUT_GENERAL = 1
IMAGE_LAYOUT_UNDEFINED = 0
IMAGE_TILING_DRM_FORMAT_MODIFIER_EXT = 1000158000
IMAGE_TILING_LINEAR = 1
IMAGE_TILING_OPTIMAL = 0
IMAGE_TYPE_2D = 1
IMAGE_TYPE_3D = 2
IMAGE_USAGE_COLOR_ATTACHMENT_BIT = 16
IMAGE_USAGE_INPUT_ATTACHMENT_BIT = 128
IMAGE_USAGE_SAMPLED_BIT = 4
IMAGE_USAGE_STORAGE_BIT = 8
IMAGE_USAGE_TRANSFER_DST_BIT = 2
IMAGE_USAGE_TRANSFER_SRC_BIT = 1
INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR = 1
MEMORY_PROPERTY_DEVICE_LOCAL_BIT = 1
MEMORY_PROPERTY_HOST_CACHED_BIT = 8
MEMORY_PROPERTY_HOST_COHERENT_BIT = 4
MEMORY_PROPERTY_HOST_VISIBLE_BIT = 2
PHYSICAL_DEVICE_TYPE_CPU = 4
PHYSICAL_DEVICE_TYPE_DISCRETE_GPU = 2
PIPELINE_STAGE_ALL_COMMANDS_BIT = 65536
PIPELINE_STAGE_HOST_BIT = 16384
QUEUE_COMPUTE_BIT = 2
QUEUE_FAMILY_EXTERNAL = 4294967294
QUEUE_FAMILY_FOREIGN_EXT = 4294967293
QUEUE_FAMILY_IGNORED = 4294967295
QUEUE_GRAPHICS_BIT = 1
SAMPLE_COUNT_1_BIT = 1
SEMAPHORE_TYPE_TIMELINE = 1
SUCCESS = 0
WHOLE_SIZE = 18446744073709551615

STRUCTS = """
typedef struct { int32_t sType; void *pNext; uint64_t commandPool; int32_t level; uint32_t commandBufferCount; } VkCommandBufferAllocateInfo;
typedef struct { int32_t sType; void *pNext; uint64_t allocationSize; uint32_t memoryTypeIndex; } VkMemoryAllocateInfo;
typedef struct { int32_t sType; void *pNext; uint64_t renderPass; uint32_t subpass; uint64_t framebuffer; uint32_t occlusionQueryEnable; uint32_t queryFlags; uint32_t pipelineStatistics; } VkCommandBufferInheritanceInfo;
typedef struct { int32_t sType; void *pNext; uint32_t flags; VkCommandBufferInheritanceInfo *pInheritanceInfo; } VkCommandBufferBeginInfo;
typedef struct { uint32_t aspectMask; uint32_t mipLevel; uint32_t baseArrayLayer; uint32_t layerCount; } VkImageSubresourceLayers;
typedef struct { int32_t x; int32_t y; int32_t z; } VkOffset3D;
typedef struct { VkImageSubresourceLayers srcSubresource; VkOffset3D srcOffsets[2]; VkImageSubresourceLayers dstSubresource; VkOffset3D dstOffsets[2]; } VkImageBlit;
typedef union { float float32[4]; int32_t int32[4]; uint32_t uint32[4]; } VkClearColorValue;
typedef struct { uint32_t aspectMask; uint32_t baseMipLevel; uint32_t levelCount; uint32_t baseArrayLayer; uint32_t layerCount; } VkImageSubresourceRange;
typedef struct { uint64_t srcOffset; uint64_t dstOffset; uint64_t size; } VkBufferCopy;
typedef struct { uint32_t width; uint32_t height; uint32_t depth; } VkExtent3D;
typedef struct { uint64_t bufferOffset; uint32_t bufferRowLength; uint32_t bufferImageHeight; VkImageSubresourceLayers imageSubresource; VkOffset3D imageOffset; VkExtent3D imageExtent; } VkBufferImageCopy;
typedef struct { VkImageSubresourceLayers srcSubresource; VkOffset3D srcOffset; VkImageSubresourceLayers dstSubresource; VkOffset3D dstOffset; VkExtent3D extent; } VkImageCopy;
typedef struct { int32_t sType; void *pNext; uint32_t srcAccessMask; uint32_t dstAccessMask; } VkMemoryBarrier;
typedef struct { int32_t sType; void *pNext; uint32_t srcAccessMask; uint32_t dstAccessMask; uint32_t srcQueueFamilyIndex; uint32_t dstQueueFamilyIndex; uint64_t buffer; uint64_t offset; uint64_t size; } VkBufferMemoryBarrier;
typedef struct { int32_t sType; void *pNext; uint32_t srcAccessMask; uint32_t dstAccessMask; int32_t oldLayout; int32_t newLayout; uint32_t srcQueueFamilyIndex; uint32_t dstQueueFamilyIndex; uint64_t image; VkImageSubresourceRange subresourceRange; } VkImageMemoryBarrier;
typedef struct { int32_t sType; void *pNext; uint32_t flags; uint64_t size; uint32_t usage; int32_t sharingMode; uint32_t queueFamilyIndexCount; uint32_t *pQueueFamilyIndices; } VkBufferCreateInfo;
typedef struct { int32_t sType; void *pNext; uint32_t flags; uint32_t queueFamilyIndex; } VkCommandPoolCreateInfo;
typedef struct { int32_t sType; void *pNext; uint32_t flags; uint32_t queueFamilyIndex; uint32_t queueCount; float *pQueuePriorities; } VkDeviceQueueCreateInfo;
typedef struct { uint32_t robustBufferAccess; uint32_t fullDrawIndexUint32; uint32_t imageCubeArray; uint32_t independentBlend; uint32_t geometryShader; uint32_t tessellationShader; uint32_t sampleRateShading; uint32_t dualSrcBlend; uint32_t logicOp; uint32_t multiDrawIndirect; uint32_t drawIndirectFirstInstance; uint32_t depthClamp; uint32_t depthBiasClamp; uint32_t fillModeNonSolid; uint32_t depthBounds; uint32_t wideLines; uint32_t largePoints; uint32_t alphaToOne; uint32_t multiViewport; uint32_t samplerAnisotropy; uint32_t textureCompressionETC2; uint32_t textureCompressionASTC_LDR; uint32_t textureCompressionBC; uint32_t occlusionQueryPrecise; uint32_t pipelineStatisticsQuery; uint32_t vertexPipelineStoresAndAtomics; uint32_t fragmentStoresAndAtomics; uint32_t shaderTessellationAndGeometryPointSize; uint32_t shaderImageGatherExtended; uint32_t shaderStorageImageExtendedFormats; uint32_t shaderStorageImageMultisample; uint32_t shaderStorageImageReadWithoutFormat; uint32_t shaderStorageImageWriteWithoutFormat; uint32_t shaderUniformBufferArrayDynamicIndexing; uint32_t shaderSampledImageArrayDynamicIndexing; uint32_t shaderStorageBufferArrayDynamicIndexing; uint32_t shaderStorageImageArrayDynamicIndexing; uint32_t shaderClipDistance; uint32_t shaderCullDistance; uint32_t shaderFloat64; uint32_t shaderInt64; uint32_t shaderInt16; uint32_t shaderResourceResidency; uint32_t shaderResourceMinLod; uint32_t sparseBinding; uint32_t sparseResidencyBuffer; uint32_t sparseResidencyImage2D; uint32_t sparseResidencyImage3D; uint32_t sparseResidency2Samples; uint32_t sparseResidency4Samples; uint32_t sparseResidency8Samples; uint32_t sparseResidency16Samples; uint32_t sparseResidencyAliased; uint32_t variableMultisampleRate; uint32_t inheritedQueries; } VkPhysicalDeviceFeatures;
typedef struct { int32_t sType; void *pNext; uint32_t flags; uint32_t queueCreateInfoCount; VkDeviceQueueCreateInfo *pQueueCreateInfos; uint32_t enabledLayerCount; char **ppEnabledLayerNames; uint32_t enabledExtensionCount; char **ppEnabledExtensionNames; VkPhysicalDeviceFeatures *pEnabledFeatures; } VkDeviceCreateInfo;
typedef struct { int32_t sType; void *pNext; uint32_t flags; } VkFenceCreateInfo;
typedef struct { int32_t sType; void *pNext; uint32_t flags; int32_t imageType; int32_t format; VkExtent3D extent; uint32_t mipLevels; uint32_t arrayLayers; int32_t samples; int32_t tiling; uint32_t usage; int32_t sharingMode; uint32_t queueFamilyIndexCount; uint32_t *pQueueFamilyIndices; int32_t initialLayout; } VkImageCreateInfo;
typedef struct { int32_t sType; void *pNext; char *pApplicationName; uint32_t applicationVersion; char *pEngineName; uint32_t engineVersion; uint32_t apiVersion; } VkApplicationInfo;
typedef struct { int32_t sType; void *pNext; uint32_t flags; VkApplicationInfo *pApplicationInfo; uint32_t enabledLayerCount; char **ppEnabledLayerNames; uint32_t enabledExtensionCount; char **ppEnabledExtensionNames; } VkInstanceCreateInfo;
typedef struct { int32_t sType; void *pNext; uint32_t flags; } VkSemaphoreCreateInfo;
typedef struct { char extensionName[256]; uint32_t specVersion; } VkExtensionProperties;
typedef struct { int32_t sType; void *pNext; uint64_t buffer; } VkBufferMemoryRequirementsInfo2;
typedef struct { uint64_t size; uint64_t alignment; uint32_t memoryTypeBits; } VkMemoryRequirements;
typedef struct { int32_t sType; void *pNext; VkMemoryRequirements memoryRequirements; } VkMemoryRequirements2;
typedef struct { int32_t sType; void *pNext; uint64_t image; } VkImageMemoryRequirementsInfo2;
typedef struct { uint32_t aspectMask; uint32_t mipLevel; uint32_t arrayLayer; } VkImageSubresource;
typedef struct { uint64_t offset; uint64_t size; uint64_t rowPitch; uint64_t arrayPitch; uint64_t depthPitch; } VkSubresourceLayout;
typedef struct { int32_t sType; void *pNext; uint64_t memory; int32_t handleType; } VkMemoryGetFdInfoKHR;
typedef struct { int32_t sType; void *pNext; uint32_t memoryTypeBits; } VkMemoryFdPropertiesKHR;
typedef struct { int32_t sType; void *pNext; uint32_t memoryTypeBits; } VkMemoryHostPointerPropertiesEXT;
typedef struct { int32_t sType; void *pNext; uint64_t memory; int32_t handleType; } VkMemoryGetWin32HandleInfoKHR;
typedef struct { int32_t sType; void *pNext; uint32_t memoryTypeBits; } VkMemoryWin32HandlePropertiesKHR;
typedef struct { int32_t sType; void *pNext; uint32_t flags; uint32_t usage; int32_t handleType; } VkPhysicalDeviceExternalBufferInfo;
typedef struct { uint32_t externalMemoryFeatures; uint32_t exportFromImportedHandleTypes; uint32_t compatibleHandleTypes; } VkExternalMemoryProperties;
typedef struct { int32_t sType; void *pNext; VkExternalMemoryProperties externalMemoryProperties; } VkExternalBufferProperties;
typedef struct { int32_t sType; void *pNext; int32_t handleType; } VkPhysicalDeviceExternalSemaphoreInfo;
typedef struct { int32_t sType; void *pNext; uint32_t exportFromImportedHandleTypes; uint32_t compatibleHandleTypes; uint32_t externalSemaphoreFeatures; } VkExternalSemaphoreProperties;
typedef struct { uint32_t linearTilingFeatures; uint32_t optimalTilingFeatures; uint32_t bufferFeatures; } VkFormatProperties;
typedef struct { int32_t sType; void *pNext; VkFormatProperties formatProperties; } VkFormatProperties2;
typedef struct { int32_t sType; void *pNext; int32_t format; int32_t type; int32_t tiling; uint32_t usage; uint32_t flags; } VkPhysicalDeviceImageFormatInfo2;
typedef struct { VkExtent3D maxExtent; uint32_t maxMipLevels; uint32_t maxArrayLayers; uint32_t sampleCounts; uint64_t maxResourceSize; } VkImageFormatProperties;
typedef struct { int32_t sType; void *pNext; VkImageFormatProperties imageFormatProperties; } VkImageFormatProperties2;
typedef struct { uint32_t propertyFlags; uint32_t heapIndex; } VkMemoryType;
typedef struct { uint64_t size; uint32_t flags; } VkMemoryHeap;
typedef struct { uint32_t memoryTypeCount; VkMemoryType memoryTypes[32]; uint32_t memoryHeapCount; VkMemoryHeap memoryHeaps[16]; } VkPhysicalDeviceMemoryProperties;
typedef struct { uint32_t maxImageDimension1D; uint32_t maxImageDimension2D; uint32_t maxImageDimension3D; uint32_t maxImageDimensionCube; uint32_t maxImageArrayLayers; uint32_t maxTexelBufferElements; uint32_t maxUniformBufferRange; uint32_t maxStorageBufferRange; uint32_t maxPushConstantsSize; uint32_t maxMemoryAllocationCount; uint32_t maxSamplerAllocationCount; uint64_t bufferImageGranularity; uint64_t sparseAddressSpaceSize; uint32_t maxBoundDescriptorSets; uint32_t maxPerStageDescriptorSamplers; uint32_t maxPerStageDescriptorUniformBuffers; uint32_t maxPerStageDescriptorStorageBuffers; uint32_t maxPerStageDescriptorSampledImages; uint32_t maxPerStageDescriptorStorageImages; uint32_t maxPerStageDescriptorInputAttachments; uint32_t maxPerStageResources; uint32_t maxDescriptorSetSamplers; uint32_t maxDescriptorSetUniformBuffers; uint32_t maxDescriptorSetUniformBuffersDynamic; uint32_t maxDescriptorSetStorageBuffers; uint32_t maxDescriptorSetStorageBuffersDynamic; uint32_t maxDescriptorSetSampledImages; uint32_t maxDescriptorSetStorageImages; uint32_t maxDescriptorSetInputAttachments; uint32_t maxVertexInputAttributes; uint32_t maxVertexInputBindings; uint32_t maxVertexInputAttributeOffset; uint32_t maxVertexInputBindingStride; uint32_t maxVertexOutputComponents; uint32_t maxTessellationGenerationLevel; uint32_t maxTessellationPatchSize; uint32_t maxTessellationControlPerVertexInputComponents; uint32_t maxTessellationControlPerVertexOutputComponents; uint32_t maxTessellationControlPerPatchOutputComponents; uint32_t maxTessellationControlTotalOutputComponents; uint32_t maxTessellationEvaluationInputComponents; uint32_t maxTessellationEvaluationOutputComponents; uint32_t maxGeometryShaderInvocations; uint32_t maxGeometryInputComponents; uint32_t maxGeometryOutputComponents; uint32_t maxGeometryOutputVertices; uint32_t maxGeometryTotalOutputComponents; uint32_t maxFragmentInputComponents; uint32_t maxFragmentOutputAttachments; uint32_t maxFragmentDualSrcAttachments; uint32_t maxFragmentCombinedOutputResources; uint32_t maxComputeSharedMemorySize; uint32_t maxComputeWorkGroupCount[3]; uint32_t maxComputeWorkGroupInvocations; uint32_t maxComputeWorkGroupSize[3]; uint32_t subPixelPrecisionBits; uint32_t subTexelPrecisionBits; uint32_t mipmapPrecisionBits; uint32_t maxDrawIndexedIndexValue; uint32_t maxDrawIndirectCount; float maxSamplerLodBias; float maxSamplerAnisotropy; uint32_t maxViewports; uint32_t maxViewportDimensions[2]; float viewportBoundsRange[2]; uint32_t viewportSubPixelBits; size_t minMemoryMapAlignment; uint64_t minTexelBufferOffsetAlignment; uint64_t minUniformBufferOffsetAlignment; uint64_t minStorageBufferOffsetAlignment; int32_t minTexelOffset; uint32_t maxTexelOffset; int32_t minTexelGatherOffset; uint32_t maxTexelGatherOffset; float minInterpolationOffset; float maxInterpolationOffset; uint32_t subPixelInterpolationOffsetBits; uint32_t maxFramebufferWidth; uint32_t maxFramebufferHeight; uint32_t maxFramebufferLayers; uint32_t framebufferColorSampleCounts; uint32_t framebufferDepthSampleCounts; uint32_t framebufferStencilSampleCounts; uint32_t framebufferNoAttachmentsSampleCounts; uint32_t maxColorAttachments; uint32_t sampledImageColorSampleCounts; uint32_t sampledImageIntegerSampleCounts; uint32_t sampledImageDepthSampleCounts; uint32_t sampledImageStencilSampleCounts; uint32_t storageImageSampleCounts; uint32_t maxSampleMaskWords; uint32_t timestampComputeAndGraphics; float timestampPeriod; uint32_t maxClipDistances; uint32_t maxCullDistances; uint32_t maxCombinedClipAndCullDistances; uint32_t discreteQueuePriorities; float pointSizeRange[2]; float lineWidthRange[2]; float pointSizeGranularity; float lineWidthGranularity; uint32_t strictLines; uint32_t standardSampleLocations; uint64_t optimalBufferCopyOffsetAlignment; uint64_t optimalBufferCopyRowPitchAlignment; uint64_t nonCoherentAtomSize; } VkPhysicalDeviceLimits;
typedef struct { uint32_t residencyStandard2DBlockShape; uint32_t residencyStandard2DMultisampleBlockShape; uint32_t residencyStandard3DBlockShape; uint32_t residencyAlignedMipSize; uint32_t residencyNonResidentStrict; } VkPhysicalDeviceSparseProperties;
typedef struct { uint32_t apiVersion; uint32_t driverVersion; uint32_t vendorID; uint32_t deviceID; int32_t deviceType; char deviceName[256]; uint8_t pipelineCacheUUID[16]; VkPhysicalDeviceLimits limits; VkPhysicalDeviceSparseProperties sparseProperties; } VkPhysicalDeviceProperties;
typedef struct { int32_t sType; void *pNext; VkPhysicalDeviceProperties properties; } VkPhysicalDeviceProperties2;
typedef struct { uint32_t queueFlags; uint32_t queueCount; uint32_t timestampValidBits; VkExtent3D minImageTransferGranularity; } VkQueueFamilyProperties;
typedef struct { int32_t sType; void *pNext; uint64_t semaphore; int32_t handleType; } VkSemaphoreGetFdInfoKHR;
typedef struct { int32_t sType; void *pNext; uint64_t semaphore; int32_t handleType; } VkSemaphoreGetWin32HandleInfoKHR;
typedef struct { int32_t sType; void *pNext; uint64_t semaphore; uint32_t flags; int32_t handleType; int fd; } VkImportSemaphoreFdInfoKHR;
typedef struct { int32_t sType; void *pNext; uint64_t semaphore; uint32_t flags; int32_t handleType; uint64_t handle; uint64_t name; } VkImportSemaphoreWin32HandleInfoKHR;
typedef struct { int32_t sType; void *pNext; uint32_t waitSemaphoreCount; uint64_t *pWaitSemaphores; uint32_t *pWaitDstStageMask; uint32_t commandBufferCount; uint64_t *pCommandBuffers; uint32_t signalSemaphoreCount; uint64_t *pSignalSemaphores; } VkSubmitInfo;
typedef struct { int32_t sType; void *pNext; uint64_t semaphore; uint64_t value; } VkSemaphoreSignalInfo;
typedef struct { int32_t sType; void *pNext; uint32_t flags; uint32_t semaphoreCount; uint64_t *pSemaphores; uint64_t *pValues; } VkSemaphoreWaitInfo;
typedef struct { uint64_t drmFormatModifier; uint32_t drmFormatModifierPlaneCount; uint32_t drmFormatModifierTilingFeatures; } VkDrmFormatModifierPropertiesEXT;
typedef struct { int32_t sType; void *pNext; uint32_t drmFormatModifierCount; VkDrmFormatModifierPropertiesEXT *pDrmFormatModifierProperties; } VkDrmFormatModifierPropertiesListEXT;
typedef struct { int32_t sType; void *pNext; uint32_t handleTypes; } VkExportMemoryAllocateInfo;
typedef struct { int32_t sType; void *pNext; uint32_t handleTypes; } VkExportSemaphoreCreateInfo;
typedef struct { int32_t sType; void *pNext; VkExternalMemoryProperties externalMemoryProperties; } VkExternalImageFormatProperties;
typedef struct { int32_t sType; void *pNext; uint32_t handleTypes; } VkExternalMemoryBufferCreateInfo;
typedef struct { int32_t sType; void *pNext; uint32_t handleTypes; } VkExternalMemoryImageCreateInfo;
typedef struct { int32_t sType; void *pNext; uint64_t drmFormatModifier; uint32_t drmFormatModifierPlaneCount; VkSubresourceLayout *pPlaneLayouts; } VkImageDrmFormatModifierExplicitCreateInfoEXT;
typedef struct { int32_t sType; void *pNext; uint32_t drmFormatModifierCount; uint64_t *pDrmFormatModifiers; } VkImageDrmFormatModifierListCreateInfoEXT;
typedef struct { int32_t sType; void *pNext; int32_t handleType; int fd; } VkImportMemoryFdInfoKHR;
typedef struct { int32_t sType; void *pNext; int32_t handleType; uint64_t pHostPointer; } VkImportMemoryHostPointerInfoEXT;
typedef struct { int32_t sType; void *pNext; int32_t handleType; uint64_t handle; uint64_t name; } VkImportMemoryWin32HandleInfoKHR;
typedef struct { int32_t sType; void *pNext; uint64_t image; uint64_t buffer; } VkMemoryDedicatedAllocateInfo;
typedef struct { int32_t sType; void *pNext; uint32_t prefersDedicatedAllocation; uint32_t requiresDedicatedAllocation; } VkMemoryDedicatedRequirements;
typedef struct { uint8_t major; uint8_t minor; uint8_t subminor; uint8_t patch; } VkConformanceVersion;
typedef struct { int32_t sType; void *pNext; int32_t driverID; char driverName[256]; char driverInfo[256]; VkConformanceVersion conformanceVersion; } VkPhysicalDeviceDriverProperties;
typedef struct { int32_t sType; void *pNext; int32_t handleType; } VkPhysicalDeviceExternalImageFormatInfo;
typedef struct { int32_t sType; void *pNext; uint64_t minImportedHostPointerAlignment; } VkPhysicalDeviceExternalMemoryHostPropertiesEXT;
typedef struct { int32_t sType; void *pNext; uint8_t deviceUUID[16]; uint8_t driverUUID[16]; uint8_t deviceLUID[8]; uint32_t deviceNodeMask; uint32_t deviceLUIDValid; } VkPhysicalDeviceIDProperties;
typedef struct { int32_t sType; void *pNext; uint64_t drmFormatModifier; int32_t sharingMode; uint32_t queueFamilyIndexCount; uint32_t *pQueueFamilyIndices; } VkPhysicalDeviceImageDrmFormatModifierInfoEXT;
typedef struct { int32_t sType; void *pNext; uint32_t maxPerSetDescriptors; uint64_t maxMemoryAllocationSize; } VkPhysicalDeviceMaintenance3Properties;
typedef struct { int32_t sType; void *pNext; uint32_t pciDomain; uint32_t pciBus; uint32_t pciDevice; uint32_t pciFunction; } VkPhysicalDevicePCIBusInfoPropertiesEXT;
typedef struct { int32_t sType; void *pNext; uint32_t timelineSemaphore; } VkPhysicalDeviceTimelineSemaphoreFeatures;
typedef struct { int32_t sType; void *pNext; int32_t semaphoreType; uint64_t initialValue; } VkSemaphoreTypeCreateInfo;
typedef struct { int32_t sType; void *pNext; uint32_t waitSemaphoreValueCount; uint64_t *pWaitSemaphoreValues; uint32_t signalSemaphoreValueCount; uint64_t *pSignalSemaphoreValues; } VkTimelineSemaphoreSubmitInfo;
"""

STRUCTURE_TYPES = {
    "VkCommandBufferAllocateInfo": 40,
    "VkMemoryAllocateInfo": 5,
    "VkCommandBufferInheritanceInfo": 41,
    "VkCommandBufferBeginInfo": 42,
    "VkMemoryBarrier": 46,
    "VkBufferMemoryBarrier": 44,
    "VkImageMemoryBarrier": 45,
    "VkBufferCreateInfo": 12,
    "VkCommandPoolCreateInfo": 39,
    "VkDeviceQueueCreateInfo": 2,
    "VkDeviceCreateInfo": 3,
    "VkFenceCreateInfo": 8,
    "VkImageCreateInfo": 14,
    "VkApplicationInfo": 0,
    "VkInstanceCreateInfo": 1,
    "VkSemaphoreCreateInfo": 9,
    "VkBufferMemoryRequirementsInfo2": 1000146000,
    "VkMemoryRequirements2": 1000146003,
    "VkImageMemoryRequirementsInfo2": 1000146001,
    "VkMemoryGetFdInfoKHR": 1000074002,
    "VkMemoryFdPropertiesKHR": 1000074001,
    "VkMemoryHostPointerPropertiesEXT": 1000178001,
    "VkMemoryGetWin32HandleInfoKHR": 1000073003,
    "VkMemoryWin32HandlePropertiesKHR": 1000073002,
    "VkPhysicalDeviceExternalBufferInfo": 1000071002,
    "VkExternalBufferProperties": 1000071003,
    "VkPhysicalDeviceExternalSemaphoreInfo": 1000076000,
    "VkExternalSemaphoreProperties": 1000076001,
    "VkFormatProperties2": 1000059002,
    "VkPhysicalDeviceImageFormatInfo2": 1000059004,
    "VkImageFormatProperties2": 1000059003,
    "VkPhysicalDeviceProperties2": 1000059001,
    "VkSemaphoreGetFdInfoKHR": 1000079001,
    "VkSemaphoreGetWin32HandleInfoKHR": 1000078003,
    "VkImportSemaphoreFdInfoKHR": 1000079000,
    "VkImportSemaphoreWin32HandleInfoKHR": 1000078000,
    "VkSubmitInfo": 4,
    "VkSemaphoreSignalInfo": 1000207005,
    "VkSemaphoreWaitInfo": 1000207004,
    "VkDrmFormatModifierPropertiesListEXT": 1000158000,
    "VkExportMemoryAllocateInfo": 1000072002,
    "VkExportSemaphoreCreateInfo": 1000077000,
    "VkExternalImageFormatProperties": 1000071001,
    "VkExternalMemoryBufferCreateInfo": 1000072000,
    "VkExternalMemoryImageCreateInfo": 1000072001,
    "VkImageDrmFormatModifierExplicitCreateInfoEXT": 1000158004,
    "VkImageDrmFormatModifierListCreateInfoEXT": 1000158003,
    "VkImportMemoryFdInfoKHR": 1000074000,
    "VkImportMemoryHostPointerInfoEXT": 1000178000,
    "VkImportMemoryWin32HandleInfoKHR": 1000073000,
    "VkMemoryDedicatedAllocateInfo": 1000127001,
    "VkMemoryDedicatedRequirements": 1000127000,
    "VkPhysicalDeviceDriverProperties": 1000196000,
    "VkPhysicalDeviceExternalImageFormatInfo": 1000071000,
    "VkPhysicalDeviceExternalMemoryHostPropertiesEXT": 1000178002,
    "VkPhysicalDeviceIDProperties": 1000071004,
    "VkPhysicalDeviceImageDrmFormatModifierInfoEXT": 1000158002,
    "VkPhysicalDeviceMaintenance3Properties": 1000168000,
    "VkPhysicalDevicePCIBusInfoPropertiesEXT": 1000212000,
    "VkPhysicalDeviceTimelineSemaphoreFeatures": 1000207000,
    "VkSemaphoreTypeCreateInfo": 1000207002,
    "VkTimelineSemaphoreSubmitInfo": 1000207003,
}

SIGNATURES = {
    "AllocateCommandBuffers": "int32_t(uint64_t, VkCommandBufferAllocateInfo *, uint64_t *)",
    "AllocateMemory": "int32_t(uint64_t, VkMemoryAllocateInfo *, uint64_t, uint64_t *)",
    "BeginCommandBuffer": "int32_t(uint64_t, VkCommandBufferBeginInfo *)",
    "BindBufferMemory": "int32_t(uint64_t, uint64_t, uint64_t, uint64_t)",
    "BindImageMemory": "int32_t(uint64_t, uint64_t, uint64_t, uint64_t)",
    "CmdBlitImage": "void(uint64_t, uint64_t, int32_t, uint64_t, int32_t, uint32_t, VkImageBlit *, int32_t)",
    "CmdClearColorImage": "void(uint64_t, uint64_t, int32_t, VkClearColorValue *, uint32_t, VkImageSubresourceRange *)",
    "CmdCopyBuffer": "void(uint64_t, uint64_t, uint64_t, uint32_t, VkBufferCopy *)",
    "CmdCopyBufferToImage": "void(uint64_t, uint64_t, uint64_t, int32_t, uint32_t, VkBufferImageCopy *)",
    "CmdCopyImage": "void(uint64_t, uint64_t, int32_t, uint64_t, int32_t, uint32_t, VkImageCopy *)",
    "CmdCopyImageToBuffer": "void(uint64_t, uint64_t, int32_t, uint64_t, uint32_t, VkBufferImageCopy *)",
    "CmdFillBuffer": "void(uint64_t, uint64_t, uint64_t, uint64_t, uint32_t)",
    "CmdPipelineBarrier": "void(uint64_t, uint32_t, uint32_t, uint32_t, uint32_t, VkMemoryBarrier *, uint32_t, VkBufferMemoryBarrier *, uint32_t, VkImageMemoryBarrier *)",
    "CreateBuffer": "int32_t(uint64_t, VkBufferCreateInfo *, uint64_t, uint64_t *)",
    "CreateCommandPool": "int32_t(uint64_t, VkCommandPoolCreateInfo *, uint64_t, uint64_t *)",
    "CreateDevice": "int32_t(uint64_t, VkDeviceCreateInfo *, uint64_t, uint64_t *)",
    "CreateFence": "int32_t(uint64_t, VkFenceCreateInfo *, uint64_t, uint64_t *)",
    "CreateImage": "int32_t(uint64_t, VkImageCreateInfo *, uint64_t, uint64_t *)",
    "CreateInstance": "int32_t(VkInstanceCreateInfo *, uint64_t, uint64_t *)",
    "CreateSemaphore": "int32_t(uint64_t, VkSemaphoreCreateInfo *, uint64_t, uint64_t *)",
    "DestroyBuffer": "void(uint64_t, uint64_t, uint64_t)",
    "DestroyCommandPool": "void(uint64_t, uint64_t, uint64_t)",
    "DestroyDevice": "void(uint64_t, uint64_t)",
    "DestroyFence": "void(uint64_t, uint64_t, uint64_t)",
    "DestroyImage": "void(uint64_t, uint64_t, uint64_t)",
    "DestroyInstance": "void(uint64_t, uint64_t)",
    "DestroySemaphore": "void(uint64_t, uint64_t, uint64_t)",
    "EndCommandBuffer": "int32_t(uint64_t)",
    "EnumerateDeviceExtensionProperties": "int32_t(uint64_t, char *, uint32_t *, VkExtensionProperties *)",
    "EnumerateInstanceExtensionProperties": "int32_t(char *, uint32_t *, VkExtensionProperties *)",
    "EnumeratePhysicalDevices": "int32_t(uint64_t, uint32_t *, uint64_t *)",
    "FreeCommandBuffers": "void(uint64_t, uint64_t, uint32_t, uint64_t *)",
    "FreeMemory": "void(uint64_t, uint64_t, uint64_t)",
    "GetBufferMemoryRequirements2": "void(uint64_t, VkBufferMemoryRequirementsInfo2 *, VkMemoryRequirements2 *)",
    "GetDeviceProcAddr": "uint64_t(uint64_t, char *)",
    "GetDeviceQueue": "void(uint64_t, uint32_t, uint32_t, uint64_t *)",
    "GetImageMemoryRequirements2": "void(uint64_t, VkImageMemoryRequirementsInfo2 *, VkMemoryRequirements2 *)",
    "GetImageSubresourceLayout": "void(uint64_t, uint64_t, VkImageSubresource *, VkSubresourceLayout *)",
    "GetInstanceProcAddr": "uint64_t(uint64_t, char *)",
    "GetMemoryFdKHR": "int32_t(uint64_t, VkMemoryGetFdInfoKHR *, int *)",
    "GetMemoryFdPropertiesKHR": "int32_t(uint64_t, int32_t, int, VkMemoryFdPropertiesKHR *)",
    "GetMemoryHostPointerPropertiesEXT": "int32_t(uint64_t, int32_t, uint64_t, VkMemoryHostPointerPropertiesEXT *)",
    "GetMemoryWin32HandleKHR": "int32_t(uint64_t, VkMemoryGetWin32HandleInfoKHR *, uint64_t *)",
    "GetMemoryWin32HandlePropertiesKHR": "int32_t(uint64_t, int32_t, uint64_t, VkMemoryWin32HandlePropertiesKHR *)",
    "GetPhysicalDeviceExternalBufferProperties": "void(uint64_t, VkPhysicalDeviceExternalBufferInfo *, VkExternalBufferProperties *)",
    "GetPhysicalDeviceExternalSemaphoreProperties": "void(uint64_t, VkPhysicalDeviceExternalSemaphoreInfo *, VkExternalSemaphoreProperties *)",
    "GetPhysicalDeviceFormatProperties": "void(uint64_t, int32_t, VkFormatProperties *)",
    "GetPhysicalDeviceFormatProperties2": "void(uint64_t, int32_t, VkFormatProperties2 *)",
    "GetPhysicalDeviceImageFormatProperties2": "int32_t(uint64_t, VkPhysicalDeviceImageFormatInfo2 *, VkImageFormatProperties2 *)",
    "GetPhysicalDeviceMemoryProperties": "void(uint64_t, VkPhysicalDeviceMemoryProperties *)",
    "GetPhysicalDeviceProperties": "void(uint64_t, VkPhysicalDeviceProperties *)",
    "GetPhysicalDeviceProperties2": "void(uint64_t, VkPhysicalDeviceProperties2 *)",
    "GetPhysicalDeviceQueueFamilyProperties": "void(uint64_t, uint32_t *, VkQueueFamilyProperties *)",
    "GetSemaphoreFdKHR": "int32_t(uint64_t, VkSemaphoreGetFdInfoKHR *, int *)",
    "GetSemaphoreWin32HandleKHR": "int32_t(uint64_t, VkSemaphoreGetWin32HandleInfoKHR *, uint64_t *)",
    "ImportSemaphoreFdKHR": "int32_t(uint64_t, VkImportSemaphoreFdInfoKHR *)",
    "ImportSemaphoreWin32HandleKHR": "int32_t(uint64_t, VkImportSemaphoreWin32HandleInfoKHR *)",
    "MapMemory": "int32_t(uint64_t, uint64_t, uint64_t, uint64_t, uint32_t, uint64_t *)",
    "QueueSubmit": "int32_t(uint64_t, uint32_t, VkSubmitInfo *, uint64_t)",
    "ResetFences": "int32_t(uint64_t, uint32_t, uint64_t *)",
    "SignalSemaphore": "int32_t(uint64_t, VkSemaphoreSignalInfo *)",
    "WaitForFences": "int32_t(uint64_t, uint32_t, uint64_t *, uint32_t, uint64_t)",
    "WaitSemaphores": "int32_t(uint64_t, VkSemaphoreWaitInfo *, uint64_t)",
}
