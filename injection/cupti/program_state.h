#pragma once

#include <functional>

#include "injection/cupti/activity/paused_launches.h"
#include "injection/cupti/callbacks/call_stacks.h"
#include "injection/cupti/callbacks/device_launches.h"
#include "injection/cupti/callbacks/graph_labels.h"
#include "injection/cupti/callbacks/graph_twins.h"
#include "injection/cupti/callbacks/launch_names.h"
#include "injection/cupti/callbacks/own_work.h"
#include "injection/cupti/memory/device_memory.h"
#include "injection/cupti/memory/driver_blocks.h"
#include "injection/cupti/memory/migrations.h"

namespace cutape::cupti {

/// What callbacks learn on the program's threads, and CUPTI's records need when they come later. Each part has its own
/// lock.
struct ProgramState {
  using Notify = std::function<void(const Error& problem)>;

  ProgramState(const Cupti& cupti, const driver::Driver& driver, recorder::EventSink& sink,
               const recorder::Services& services, Notify notify_user)
      : cupti_version(cupti.version),
        notify(std::move(notify_user)),
        gpu_watch(services.gpu_watch),
        names(driver),
        stacks(services.stacks, sink),
        labels(cupti, names, services),
        twins(cupti, driver),
        memory(sink),
        blocks(cupti, stacks, services.allocations),
        migrations(cupti) {}

  std::uint32_t cupti_version;
  Notify notify;
  recorder::GpuWatch* gpu_watch;
  LaunchNames names;
  CallStacks stacks;
  GraphLabels labels;
  GraphTwins twins;
  DeviceMemory memory;
  DriverBlocks blocks;
  Migrations migrations;
  DeviceLaunches device_launches;
  PausedLaunches paused_launches;
  OwnWork own_work;
};

}  // namespace cutape::cupti
