#include "driver/driver.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/text/quoting.h"

namespace cutape::driver {
namespace {

constexpr const char* kFileName = "libcuda.so.1";

constexpr auto kErrorNames = std::to_array<std::pair<std::uint32_t, std::string_view>>({
#include "driver_errors.inc"
});

}  // namespace

std::string error_name(std::uint32_t result) {
  const auto* known = std::ranges::find(kErrorNames, result, [](const auto& each) { return each.first; });
  return known != kErrorNames.end() ? std::string(known->second) : fmt::format("error {}", result);
}

void Status::require(std::string_view hint) const {
  if (!*this) throw Failure({fmt::format("{} returned {}", call, name()), std::string(hint)});
}

Driver Driver::of_this_process() { return {DynamicLibrary::if_loaded(kFileName)}; }

Result<Driver> Driver::start() {
  const Result<DynamicLibrary> library = DynamicLibrary::load(kFileName);
  if (!library) {
    return Error{fmt::format("there is no CUDA driver: {}", printable(library.error().message)),
                 "use a machine with an NVIDIA GPU and its driver; start a container with --gpus all"};
  }
  const Driver driver{*library};
  const Status started = driver.init(0);
  if (started) return driver;
  return Error{"the CUDA driver did not start: " + started.name(),
               "see that nvidia-smi lists a GPU, and that CUDA_VISIBLE_DEVICES does not hide it"};
}

Result<std::vector<Slot>> Driver::parameters_of(CUfunction kernel) const {
  if (!function_parameter)
    return Error{"this driver cannot list a kernel's parameters", "upgrade it to that of CUDA 12.4 or later"};
  // Each of the two refuses the other's handle.
  for (const auto& ask : {function_parameter, kernel_parameter}) {
    std::vector<Slot> slots;
    Status answer;
    for (Slot next; (answer = ask(kernel, slots.size(), &next.offset, &next.size));) slots.push_back(next);
    if (answer.code == CUDA_ERROR_INVALID_VALUE || !slots.empty()) return slots;
  }
  return Error{"the driver does not know the kernel"};
}

std::string Driver::name_of(CUdevice device) const {
  std::array<char, 256> name{};
  device_name(name.data(), static_cast<int>(name.size() - 1), device);
  return name.data();
}

unsigned Driver::architecture_of(CUdevice device) const {
  int major = 0;
  int minor = 0;
  device_attribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  device_attribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  return static_cast<unsigned>(10 * major + minor);
}

Status Driver::read(CUdeviceptr address, std::string& bytes) const {
  return copy(reinterpret_cast<CUdeviceptr>(bytes.data()), address, bytes.size());
}

Status Driver::write(CUdeviceptr address, std::string_view bytes) const {
  return copy(address, reinterpret_cast<CUdeviceptr>(bytes.data()), bytes.size());
}

}  // namespace cutape::driver
