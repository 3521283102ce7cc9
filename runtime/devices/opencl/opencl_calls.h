#pragma once

// Only the declarations are used, and they hide whatever is newer than this version.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <CL/cl_ext.h>

#include <memory>
#include <type_traits>

#include "runtime/base/out_of_memory.h"
#include "runtime/devices/gpu/device.h"
#include "runtime/devices/gpu/driver.h"

/// The part of OpenCL that Hone uses, with the types that Khronos's headers give it.
namespace hone::gpu::opencl {

[[noreturn]] inline void fail(const char* function, cl_int status) {
  // The largest buffer that a device takes may be a quarter of its memory.
  if (status == CL_MEM_OBJECT_ALLOCATION_FAILURE || status == CL_OUT_OF_HOST_MEMORY ||
      status == CL_INVALID_BUFFER_SIZE)
    throw OutOfMemory(function);
  if (status == CL_INVALID_WORK_GROUP_SIZE || status == CL_INVALID_WORK_ITEM_SIZE)
    throw Error("the device or the kernel does not take a block of that size");
  if (status == CL_INVALID_KERNEL_NAME) throw CodeRejected("the source has no kernel of that name");
  // With some drivers, running out of resources stands for a fault.
  throw Error("{} failed with OpenCL error {}{}", function, status,
              status == CL_OUT_OF_RESOURCES ? ": out of resources" : "");
}

/// Releases a handle, such as a `cl_mem`, when its last copy goes.
template <typename Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

/// A function that returns a new object and, through its last parameter, a status.
template <typename Signature, typename ReleaseSignature>
struct Create {
  const char* name;
  const char* release_name;
  Signature* create = find_in_driver<Signature>(name);
  ReleaseSignature* release = find_in_driver<ReleaseSignature>(release_name);

  auto operator()(auto... args) const {
    cl_int status = CL_SUCCESS;
    const auto made = create(args..., &status);
    if (status != CL_SUCCESS) fail(name, status);
    return Owned<decltype(made)>(made, release);
  }
};

#define HONE_CALL(name) \
  DriverCall<fail, decltype(::name)> name { #name }
#define HONE_CREATE(name, release) \
  Create<decltype(::name), decltype(::release)> name { #name, #release }

struct Calls {
  HONE_CALL(clGetPlatformIDs);
  HONE_CALL(clGetDeviceIDs);
  HONE_CALL(clGetDeviceInfo);
  HONE_CREATE(clCreateContext, clReleaseContext);
  HONE_CREATE(clCreateCommandQueue, clReleaseCommandQueue);
  HONE_CREATE(clCreateBuffer, clReleaseMemObject);
  HONE_CREATE(clCreateSubBuffer, clReleaseMemObject);
  HONE_CREATE(clCreateProgramWithSource, clReleaseProgram);
  HONE_CREATE(clCreateKernel, clReleaseKernel);
  HONE_CALL(clBuildProgram);
  HONE_CALL(clGetProgramBuildInfo);
  HONE_CALL(clGetKernelInfo);
  HONE_CALL(clGetKernelArgInfo);
  HONE_CALL(clSetKernelArg);
  HONE_CALL(clEnqueueWriteBuffer);
  HONE_CALL(clEnqueueReadBuffer);
  HONE_CALL(clEnqueueCopyBuffer);
  HONE_CALL(clEnqueueNDRangeKernel);
  HONE_CALL(clFinish);
  HONE_CALL(clWaitForEvents);
  HONE_CALL(clGetEventProfilingInfo);
  HONE_CALL(clReleaseEvent);
};

#undef HONE_CALL
#undef HONE_CREATE

}  // namespace hone::gpu::opencl
