"""Where Ctrl-C can fall between a driver's call and crossbuf's note that it was made.

After an interrupt there, a resource is only sure to be closable. A gap is a file, a function, and the driver
call that complains later. Each is listed under the first sweep that meets it.
"""

GAPS = {
    "few": {
        ("_apis/opencl/host.py", "_unmap", "clEnqueueUnmapMemObject"),
        ("_apis/opencl/queues.py", "Queue.pass_objects", "clReleaseMemObject"),
        ("_apis/streamed/external.py", "Importer._linear", "cuDestroyExternalMemory"),
    },
    "sample": {
        ("_apis/cuda/virtual.py", "_map", "cuMemAddressFree"),
        ("_apis/cuda/virtual.py", "_map.<locals>.<lambda>", "cuMemAddressFree"),
        ("_apis/opencl/queues.py", "Queue.enqueue", "clReleaseMemObject"),
        ("_apis/vulkan/external.py", "VulkanExternalSharing._transfer.<locals>.note_owner", "vkQueueSubmit"),
        ("_apis/vulkan/queues.py", "Submitter.submit", "vkQueueSubmit"),
    },
    "hip": {
        ("_apis/hip/external.py", "HipImporter._linear", "hipDestroyExternalMemory"),
        ("_apis/hip/registration.py", "HipRegistrar._inspect", "hipGraphicsUnregisterResource"),
        ("_core/lease.py", "Lease.__init__", "hipGraphicsUnregisterResource"),
        ("_core/lease.py", "Lease._use", "hipGraphicsUnregisterResource"),
    },
}
