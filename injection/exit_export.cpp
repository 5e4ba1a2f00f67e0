#include "injection/exit_export.h"

#include <fmt/format.h>

#include <future>

#include "base/quoting.h"
#include "base/units.h"
#include "exporters/formats.h"
#include "injection/blocked_signals.h"
#include "injection/say.h"

namespace cutape::injection {
namespace {

/// About a second's work.
constexpr std::uint64_t kMostEventsAtExit = 2'000'000;

Result<tape::Losses> write_trace(const std::vector<std::filesystem::path>& files, const std::filesystem::path& trace,
                                 const exporters::Format& format) {
  Result<timeline::Recording> recording = timeline::Recording::open(files);
  if (!recording) return recording.error();
  const Result<timeline::Summaries> summaries = exporters::export_to(trace, format, *recording);
  if (!summaries) return summaries.error();
  return summaries->front().losses;
}

/// The thread that called `exit` may have too small a stack for it.
Result<tape::Losses> write_trace_aside(const std::vector<std::filesystem::path>& files,
                                       const std::filesystem::path& trace, const exporters::Format& format) {
  const auto start = [&] {
    const AllSignalsBlocked blocked;
    return std::async(std::launch::async | std::launch::deferred, [&] { return write_trace(files, trace, format); });
  };
  return start().get();
}

}  // namespace

void export_at_exit(const Recorder::Outcome& outcome, settings::Export wanted) {
  const exporters::Format& format = wanted == settings::Export::kPerfetto ? exporters::kPerfetto : exporters::kChrome;
  const WriteShield shield;
  tape::Losses losses = outcome.losses;
  if (!outcome.files.empty()) {
    const auto trace = std::filesystem::path(outcome.files.back()).replace_extension(format.ending);
    const std::filesystem::path source = outcome.files.size() == 1 ? outcome.files.front() : trace.parent_path();
    if (outcome.events > kMostEventsAtExit) {
      say(fmt::format("recorded {}; for the trace, run: cutape export {} -o {}", counted(outcome.events, "event"),
                      shell_word(source.string()), shell_word(trace.string())));
    } else if (const Result<tape::Losses> written = write_trace_aside(outcome.files, trace, format)) {
      losses = *written;
      say(fmt::format("recorded {}; open {} in https://ui.perfetto.dev", counted(outcome.events, "event"),
                      printable(trace.string())));
    } else {
      say(one_line(written.error()));
    }
  }
  for (const auto& [cause, count] : losses) say("lost " + tape::describe(cause, count));
}

}  // namespace cutape::injection
