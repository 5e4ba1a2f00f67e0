#include "exporters/chrome_json.h"

#include <atomic>

#include "base/conveyor.h"
#include "base/quoting.h"
#include "exporters/deflate.h"
#include "exporters/json_events.h"
#include "exporters/summary_json.h"
#include "timeline/timeline.h"

namespace cutape::exporters {
namespace {

/// A kernel or a call whose only text is a name that needs no escaping. Nearly all of a trace is these, so they are
/// copied and put into words on another thread.
struct PlainSlice {
  struct Kernel {
    tape::Work work;
    tape::LaunchShape shape;
  };

  std::size_t text_before = 0;  ///< How much of its batch's other text comes first.
  std::size_t name_size = 0;
  timeline::TrackId track;
  tape::TimeSpan span;
  std::optional<timeline::Arrow> arrow;
  std::int64_t skew = 0;
  std::variant<Kernel, tape::Call> detail;  ///< Its text is gone by the time it is written.
};

struct JsonBatch {
  void clear() {
    plain.clear();
    names.clear();
    text.clear();
  }

  std::vector<PlainSlice> plain;
  Sheet names;
  Sheet text;  ///< Of all other events.
};

void write_plain(OutputFile& out, const timeline::Slice& slice, const auto* detail) {
  constexpr std::size_t kMostBesideName = 4096;  // With every argument, and every number at its longest, under 1,000.
  bool any_written = true;
  JsonEvents<MeasuredPen>(out, any_written, slice.name.size() + kMostBesideName).write_plain(slice, detail);
}

/// Flattened, and with the rare arguments known to be absent, so that the pen never leaves its registers.
[[gnu::flatten]] void write_batch(OutputFile& out, const JsonBatch& batch) {
  const std::string_view text = batch.text.text();
  std::size_t text_done = 0;
  const char* name = batch.names.text().data();
  for (const PlainSlice& plain : batch.plain) {
    if (plain.text_before > text_done) out << text.substr(text_done, plain.text_before - text_done);
    text_done = plain.text_before;
    const timeline::Slice slice{plain.track, plain.span, {name, plain.name_size}, {}, false, plain.arrow, plain.skew};
    name += plain.name_size;
    if (const auto* kernel = std::get_if<PlainSlice::Kernel>(&plain.detail)) {
      const tape::Kernel whole{kernel->work, &kernel->shape};
      write_plain(out, slice, &whole);
    } else {
      tape::Call call = std::get<tape::Call>(plain.detail);
      call.error = call.arguments = {};
      write_plain(out, slice, &call);
    }
  }
  out << text.substr(text_done);
}

class JsonSink final : public timeline::Sink {
 public:
  explicit JsonSink(OutputFile& out)
      : batches_([this, &out](const JsonBatch& batch) {
          write_batch(out, batch);
          if (out.failed()) failed_ = true;
        }) {}

  void end() override {
    batches_.drain();
    plain_kernel_names_ = {};
  }

  void add(const timeline::Slice& slice) override {
    if (any_written_ && slice.captured == nullptr && slice.awaited == nullptr && !slice.unfinished &&
        !slice.launch_inferred) {
      const auto* kernel = std::get_if<const tape::Kernel*>(&slice.detail);
      if (kernel != nullptr && is_plain_kernel_name(slice.name))
        return add_plain(slice, PlainSlice::Kernel{(*kernel)->work, *(*kernel)->shape});
      const auto* call = std::get_if<const tape::Call*>(&slice.detail);
      if (call != nullptr && (*call)->arguments.empty() && (*call)->error.empty() && is_plain(slice.name))
        return add_plain(slice, **call);
    }
    events().write(slice);
  }

  void add(const timeline::Level& level) override { events().write(level); }

  void add(const timeline::Group& group) override {
    events().write_label("process", {group.id, 0}, group.name, group.order);
  }

  void add(const timeline::Track& track) override { events().write_label("thread", track.id, track.name, track.order); }

  bool failed() const override { return failed_; }

 private:
  JsonBatch& batch_with_room() {
    constexpr std::size_t kMostPlain = 2048;
    constexpr std::size_t kMostBytes = 900 << 10;
    const JsonBatch& batch = batches_.filling();
    if (batch.plain.size() >= kMostPlain || batch.names.text().size() + batch.text.text().size() >= kMostBytes)
      batches_.send();
    return batches_.filling();
  }

  JsonEvents<Pen> events() { return {batch_with_room().text, any_written_}; }

  bool is_plain_kernel_name(std::string_view name) {
    const char*& known =
        plain_kernel_names_[reinterpret_cast<std::uintptr_t>(name.data()) % plain_kernel_names_.size()];
    if (known != name.data() && is_plain(name)) known = name.data();
    return known == name.data();
  }

  void add_plain(const timeline::Slice& slice, const auto& detail) {
    JsonBatch& batch = batch_with_room();
    Pen(batch.names) << slice.name;
    batch.plain.push_back(
        {batch.text.text().size(), slice.name.size(), slice.track, slice.span, slice.arrow, slice.skew, detail});
  }

  std::array<const char*, 251> plain_kernel_names_{};  ///< By their place, which lasts until their process's end.
  bool any_written_ = false;
  std::atomic<bool> failed_ = false;
  Conveyor<JsonBatch> batches_;
};

}  // namespace

timeline::Summaries write_chrome_json(timeline::Recording& recording, OutputFile& out) {
  out << R"({"schemaVersion": 1, "displayTimeUnit": "ns", "baseTimeNanoseconds": )" << recording.started_unix << ",\n";
  if (recording.rank || recording.tapes.size() == 1) {
    // Holistic Trace Analysis finds the rank by a pattern that needs the space after the colon.
    out << R"("distributedInfo": {"rank": )"
        << recording.rank.value_or(recording.tapes.front().reader.process().rank.value_or(0)) << "},\n";
  }
  if (recording.window != tape::kAllTime) {
    out << R"("window": {"from_ns": )" << recording.window.start << R"(, "to_ns": )" << recording.window.end << "},\n";
  }
  out << "\"traceEvents\": [\n";
  JsonSink sink(out);
  timeline::Summaries summaries = timeline::lay_out(recording, sink);
  out << "\n],\n\"deviceProperties\": " << device_properties_json(summaries)
      << ",\n\"cutape\": " << summary_json(summaries, -1) << "}\n";
  return summaries;
}

timeline::Summaries write_gzipped_chrome_json(timeline::Recording& recording, OutputFile& out) {
  out.pass_through([deflater = std::make_shared<Deflater>(Deflater::Wrapping::kGzip)](
                       std::string_view bytes, bool last) { return deflater->add(bytes, last); });
  return write_chrome_json(recording, out);
}

}  // namespace cutape::exporters
