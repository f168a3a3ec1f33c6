#include "../core/mesa.h"

#include "../../external.h"
#include "../core/gl.h"

#define VK(name) ((PFN_vk##name)address_of(instance, "vk" #name))

static bool lavapipe_uuid(unsigned char uuid[16]) {
    void *loader = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!loader) return false;
    PFN_vkGetInstanceProcAddr address_of = (PFN_vkGetInstanceProcAddr)dlsym(loader, "vkGetInstanceProcAddr");
    VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                     .pApplicationName = EXTERNAL_PROBE_NAME,
                                     .apiVersion = VK_API_VERSION_1_1};
    VkInstanceCreateInfo description = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                        .pApplicationInfo = &application};
    VkInstance instance = VK_NULL_HANDLE;
    if (VK(CreateInstance)(&description, NULL, &instance)) return false;

    VkPhysicalDevice devices[16];
    uint32_t count = COUNT(devices);
    if (VK(EnumeratePhysicalDevices)(instance, &count, devices) < 0) count = 0;
    bool found = false;
    for (uint32_t i = 0; i < count && !found; i++) {
        VkPhysicalDeviceIDProperties identity = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES};
        VkPhysicalDeviceProperties2 properties = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &identity};
        VK(GetPhysicalDeviceProperties2)(devices[i], &properties);
        found = properties.properties.vendorID == VK_VENDOR_ID_MESA;
        if (found) memcpy(uuid, identity.deviceUUID, VK_UUID_SIZE);
    }
    VK(DestroyInstance)(instance, NULL);
    return found;
}

void mesa_uuid(unsigned char uuid[16]) {
    static unsigned char answer[16];
    static bool known;
    known = known || lavapipe_uuid(answer) || gl_device_uuid(answer);
    if (known) memcpy(uuid, answer, sizeof answer);
}
