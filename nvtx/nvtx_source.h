#pragma once

#include "injection/recorder/host.h"
#include "injection/recorder/source.h"
#include "nvtx/calls.h"
#include "nvtx/extensions/extensions.h"

namespace cutape::nvtx {

/// The program's NVTX calls, as a source. Threads go on logging during a pause, and the recorder filters their ranges.
/// The `Receiver` has fork handlers of its own, since it must also act before a fork.
class NvtxSource final : public recorder::Source, recorder::Ranges, recorder::RangeWriter {
 public:
  explicit NvtxSource(recorder::Host& host);

  /// Takes the calls of one copy of NVTX, or of one of its extensions. Returns whether it could.
  bool attach(GetExportTable tables);
  bool attach_extension(const nvtxExtModuleInfo_t* module);

  /// Null if the calls are relayed to CUPTI, which then has the ranges.
  recorder::Ranges* ranges() { return is_relayed() ? nullptr : this; }

  void flush(recorder::EventSink& sink, const Round& round) override;

 private:
  bool is_relayed() const { return !host_.settings().nvtx_through.empty(); }

  std::string open_ranges() override;
  recorder::RangeWriter& writer() override;

  tape::DomainId create_domain(std::string_view name) override;
  [[gnu::flatten]] void push(tape::DomainId domain, std::string_view name, std::uint64_t key) override;
  [[gnu::flatten]] void pop(tape::DomainId domain) override;
  void run_guarded(void (*run)(const void* work), const void* work) noexcept override;

  recorder::Host& host_;
};

}  // namespace cutape::nvtx
