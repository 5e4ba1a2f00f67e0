#include "nvtx/nvtx_source.h"

#include "base/text/quoting.h"
#include "injection/recorder/emergency_flush.h"
#include "injection/recorder/messages.h"
#include "nvtx/handler.h"
#include "nvtx/message.h"
#include "nvtx/relay.h"

namespace cutape::nvtx {
namespace {

void run_work(void (*run)(const void* work), const void* work) { run(work); }

}  // namespace

NvtxSource::NvtxSource(recorder::Host& host) : host_(host) {
  const settings::Settings& settings = host.settings();
  if (!settings.start_at_range.empty()) Receiver::await_range(settings.start_at_range, settings.every > 0);
}

bool NvtxSource::attach(GetExportTable tables) {
  recorder::EventSink& sink = host_.sink();
  if (!is_relayed()) return install_handlers(tables, host_);
  const std::string& library = host_.settings().nvtx_through;
  if (relay_to_cupti(library, tables)) return true;
  recorder::report(sink, {"cannot record NVTX: " + printable(library) + " does not take its calls",
                          "name a libcupti, or leave NVTX to cutape"});
  return false;
}

bool NvtxSource::attach_extension(const nvtxExtModuleInfo_t* module) {
  return !is_relayed() && install_extension(module, host_);
}

void NvtxSource::flush(recorder::EventSink& /*sink*/, const Round& round) {
  if (Receiver* running = Receiver::get())
    running->logs().drain(round.last && !recorder::is_dying(), round.last ? tape::kEndOfTime : round.ranges_due);
}

std::string NvtxSource::open_ranges() { return Receiver::open_ranges(); }

recorder::RangeWriter& NvtxSource::writer() {
  Receiver::start(host_);
  return *this;
}

tape::DomainId NvtxSource::create_domain(std::string_view name) { return receiver().create_domain(name); }

void NvtxSource::push(tape::DomainId domain, std::string_view name, std::uint64_t key) {
  const std::string_view text = Message::limited(name);
  ThreadLog& log = Receiver::log();
  Receiver::note_range(text);
  log.push_keyed(domain, text, nullptr, key);
}

void NvtxSource::pop(tape::DomainId domain) { Receiver::log().pop(domain); }

void NvtxSource::run_guarded(void (*run)(const void* work), const void* work) noexcept {
  Guarded<run_work>::call(run, work);
}

}  // namespace cutape::nvtx
