// The timed stand-in's memory, copies and memsets. Device memory is the host's, and only a few copies move anything.

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>

#include "tests/stand_in/timed/gpu.h"

using namespace timed;

// NOLINTBEGIN(performance-no-int-to-ptr, readability-identifier-naming,
// readability-inconsistent-declaration-parameter-name)

namespace {

CUresult add_block(void* address, std::size_t bytes, CUmemorytype type) {
  const Lock lock(gpu().mutex);
  const CUresult refusal = check_captures(true);
  if (refusal == CUDA_SUCCESS) gpu().memory[reinterpret_cast<std::uintptr_t>(address)] = {bytes, type};
  return refusal;
}

CUresult allocate(void** address, std::size_t bytes, CUmemorytype type) {
  if (bytes > std::size_t{80} << 30) return CUDA_ERROR_OUT_OF_MEMORY;
  *address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return add_block(*address, bytes, type);
}

/// 0 for pageable memory.
unsigned type_of(CUdeviceptr address) {
  const Lock lock(gpu().mutex);
  auto block = gpu().memory.upper_bound(address);
  if (block == gpu().memory.begin()) return 0;
  --block;
  return address - block->first < block->second.first ? block->second.second : 0;
}

CUdeviceptr as_number(const void* address) { return reinterpret_cast<CUdeviceptr>(address); }

/// On the device, a terabyte a second.
CUresult transfer(std::size_t bytes, CUstream stream = nullptr, bool blocks = false,
                  std::size_t bytes_per_nanosecond = 1000, CUstream_st::Last kind = {}) {
  if (bytes == 0) return CUDA_SUCCESS;
  const Queued queued = enqueue(stream, {kind, 1500 + static_cast<Time>(bytes / bytes_per_nanosecond), 3000});
  return blocks && queued.end != 0 ? wait_until(current(), queued.end) : queued.result;
}

CUresult transfer_with_host(CUdeviceptr host, std::size_t bytes, bool is_to_host, CUstream stream, bool is_async) {
  const bool is_pageable = type_of(host) == 0;
  const bool blocks = is_pageable ? is_to_host || bytes > 64 << 10 : !is_async;
  return transfer(bytes, stream, blocks, is_pageable ? 10 : 50, CUstream_st::Last::kHostCopy);
}

CUresult transfer_any(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream, bool is_async) {
  if (type_of(to) != CU_MEMORYTYPE_DEVICE) return transfer_with_host(to, bytes, true, stream, is_async);
  return type_of(from) != CU_MEMORYTYPE_DEVICE ? transfer_with_host(from, bytes, false, stream, is_async)
                                               : transfer(bytes, stream);
}

}  // namespace

CUresult cuMemAlloc(CUdeviceptr* address, std::size_t bytes) {
  return allocate(reinterpret_cast<void**>(address), bytes, CU_MEMORYTYPE_DEVICE);
}
CUresult cuMemAllocHost(void** address, std::size_t bytes) { return allocate(address, bytes, CU_MEMORYTYPE_HOST); }
CUresult cuMemHostRegister(void* address, std::size_t bytes, unsigned /*flags*/) {
  return std::getenv("STAND_IN_CANNOT_PIN") != nullptr ? CUDA_ERROR_INVALID_VALUE
                                                       : add_block(address, bytes, CU_MEMORYTYPE_HOST);
}
CUresult cuMemHostGetDevicePointer(CUdeviceptr* on_device, void* address, unsigned /*flags*/) {
  return *on_device = as_number(address), CUDA_SUCCESS;
}
/// Like the real one, it keeps every other thread out of the driver while it waits for the GPU.
CUresult cuMemFree(CUdeviceptr address) {
  const Lock lock(gpu().mutex);
  const CUresult result = wait_until(current(), busy_until(current(), nullptr));
  munmap(reinterpret_cast<void*>(address), gpu().memory.extract(address).mapped().first);
  return result;
}
CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* which, void** values, CUdeviceptr address) {
  for (unsigned index = 0; index < count; ++index)
    *static_cast<unsigned*>(values[index]) = which[index] == CU_POINTER_ATTRIBUTE_MEMORY_TYPE ? type_of(address) : 0;
  return CUDA_SUCCESS;
}
CUresult cuArrayCreate(CUarray* array, const CUDA_ARRAY_DESCRIPTOR* /*shape*/) {
  return allocate(reinterpret_cast<void**>(array), 1, CU_MEMORYTYPE_ARRAY);
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, std::size_t bytes) {
  return transfer_any(to, from, bytes, nullptr, false);
}
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return transfer_any(to, from, bytes, stream, true);
}
CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, std::size_t bytes) {
  return cuMemcpy(to, as_number(from), bytes);
}
CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, std::size_t bytes) {
  std::memcpy(to, reinterpret_cast<void*>(from), bytes);
  return cuMemcpy(as_number(to), from, bytes);
}
CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, std::size_t bytes) { return cuMemcpy(to, from, bytes); }
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, std::size_t bytes, CUstream stream) {
  return cuMemcpyAsync(to, as_number(from), bytes, stream);
}
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return cuMemcpyAsync(as_number(to), from, bytes, stream);
}
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return cuMemcpyAsync(to, from, bytes, stream);
}
CUresult cuMemcpyPeerAsync(CUdeviceptr /*to*/, CUcontext /*its*/, CUdeviceptr /*from*/, CUcontext /*its*/,
                           std::size_t bytes, CUstream stream) {
  return transfer(bytes, stream);
}
CUresult cuMemcpyDtoA(CUarray /*to*/, std::size_t /*offset*/, CUdeviceptr /*from*/, std::size_t bytes) {
  return transfer(bytes);
}
CUresult cuMemcpyAtoD(CUdeviceptr /*to*/, CUarray /*from*/, std::size_t /*offset*/, std::size_t bytes) {
  return transfer(bytes);
}
CUresult cuMemcpyAtoA(CUarray /*to*/, std::size_t /*offset*/, CUarray /*from*/, std::size_t /*offset*/,
                      std::size_t bytes) {
  return transfer(bytes);
}
CUresult cuMemcpyHtoAAsync(CUarray /*to*/, std::size_t /*offset*/, const void* from, std::size_t bytes,
                           CUstream stream) {
  return transfer_with_host(as_number(from), bytes, false, stream, true);
}
CUresult cuMemcpyAtoHAsync(void* to, CUarray /*from*/, std::size_t /*offset*/, std::size_t bytes, CUstream stream) {
  return transfer_with_host(as_number(to), bytes, true, stream, true);
}
CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* shape, CUstream stream) {
  return transfer(shape->WidthInBytes * shape->Height, stream);
}
CUresult cuMemcpy3D(const CUDA_MEMCPY3D* shape) { return transfer(shape->WidthInBytes * shape->Height * shape->Depth); }

CUresult cuMemsetD8(CUdeviceptr /*to*/, unsigned char /*value*/, std::size_t count) { return transfer(count); }
CUresult cuMemsetD32Async(CUdeviceptr /*to*/, unsigned /*value*/, std::size_t count, CUstream stream) {
  return transfer(4 * count, stream);
}
CUresult cuMemsetD2D16Async(CUdeviceptr /*to*/, std::size_t /*pitch*/, unsigned short /*value*/, std::size_t width,
                            std::size_t height, CUstream stream) {
  return transfer(2 * width * height, stream);
}

// NOLINTEND(performance-no-int-to-ptr, readability-identifier-naming,
// readability-inconsistent-declaration-parameter-name)
