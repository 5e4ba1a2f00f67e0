#pragma once

#include <map>
#include <unordered_set>

#include "injection/hooks/estimation/gpu_timeline.h"
#include "injection/hooks/sampling/prober.h"
#include "injection/hooks/sampling/sampler.h"
#include "injection/hooks/tick_converter.h"

namespace cutape::hooks {

/// Turns the log into events, on a thread of its own: the calls at once, and their work when its times are known. It
/// never calls the driver, so it goes on through a hang.
class LogReader {
 public:
  struct Links {
    recorder::EventSink& sink;
    const DriverGate& gate;
    Registry& registry;
    CallLog& log;
    SiteTable& sites;
    Sampler& sampler;
    Prober& prober;
    bool names_targets = false;  ///< `--detail waits`.
  };

  explicit LogReader(Links links);

  /// With `is_last`, the process may be about to go, so nothing is held back for what more could be learnt of it.
  void round(bool is_last);

 private:
  void read_entry(const LogEntry& entry, Position position);
  std::string_view error_name(std::uint32_t result);
  void note_fault(std::uint32_t result, std::string_view call, tape::Timestamp time, bool is_programs);
  /// Applies those that speak of entries up to `read`, and keeps the rest.
  void apply_findings(Position read);
  GpuTimeline::Horizon horizon(bool is_last) const;

  Links links_;
  recorder::TickClock clock_;
  TickConverter ticks_{clock_.sample()};
  EventBatch batch_;
  GpuTimeline timeline_;
  Findings findings_;
  std::vector<tape::StreamId> ended_;
  std::uint32_t correlation_ = 0;
  tape::ThreadId latest_thread_{};
  std::unordered_set<tape::ThreadId> known_threads_;
  std::map<std::uint32_t, std::string> error_names_;
  tape::Timestamp looked_for_threads_ = 0;
  bool has_fault_ = false;
  bool has_programs_fault_ = false;
  bool are_suspects_due_ = false;
};

}  // namespace cutape::hooks
