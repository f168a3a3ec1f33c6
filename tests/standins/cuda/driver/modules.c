#include "../../streamed/core/kernels.h"
#include "driver.h"

CUresult cuModuleLoadData(CUmodule *handle, const void *image) {
    ENTER_CONTEXT;
    CREATES(handle);
    Module *module;
    TRY(module_load(device, image, &module));
    *handle = module->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *handle, CUmodule module_handle, const char *name) {
    ENTER_CONTEXT;
    CREATES(handle);
    NOT_NULL(name);
    FIND(Module, module, MODULE, module_handle, device);
    Function *function;
    TRY(module_function(module, name, &function));
    *handle = function->object.handle;
    return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule handle) {
    ENTER_CONTEXT;
    FIND(Module, module, MODULE, handle, device);
    return module_unload(module);
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream_handle, void **arguments, void **extra) {
    ENTER_STREAM(stream_handle);
    FIND(Function, function, FUNCTION, handle, device);
    REQUIRE(!extra && !shared_bytes, NOT_SUPPORTED, "the stand-in has no packed arguments or shared memory");
    return launch(function, (unsigned[]){grid_x, grid_y, grid_z}, (unsigned[]){block_x, block_y, block_z},
                  arguments, stream);
}
