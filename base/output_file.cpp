#include "base/output_file.h"

#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <cerrno>

#include "base/host.h"
#include "base/quoting.h"

namespace cutape {
namespace {

constexpr std::size_t kBufferSize = 1 << 20;

Error cannot_write(const std::filesystem::path& path, int code) {
  const bool full = code == ENOSPC || code == EDQUOT || code == EFBIG;
  return {fmt::format("cannot write {}: {}", path == "-" ? "to standard output" : printable(path.string()),
                      system_reason(code)),
          full ? "free some space, or write to another disk" : "name a file in a folder that you can write to"};
}

}  // namespace

Result<std::unique_ptr<OutputFile>> OutputFile::create(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  fs::path target = path;
  fs::path draft;
  Descriptor descriptor;
  if (path == "-") {
    descriptor = Descriptor(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
  } else if (fs::exists(path, ignored) && !fs::is_regular_file(path, ignored)) {
    descriptor = Descriptor(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
  } else {
    // Renaming onto a link would replace the link, and leave the file that it names as it was.
    if (fs::is_symlink(path, ignored) && fs::exists(path, ignored)) target = fs::canonical(path, ignored);
    draft = target.parent_path() / fmt::format(".cutape-{:016x}.part", random_number());
    descriptor = Descriptor(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  }
  if (!descriptor) return cannot_write(path, errno);
  return std::make_unique<OutputFile>(std::move(descriptor), target, draft);
}

OutputFile::OutputFile(Descriptor descriptor, std::filesystem::path path, std::filesystem::path draft)
    : descriptor_(std::move(descriptor)),
      path_(std::move(path)),
      draft_(std::move(draft)),
      filling_(kBufferSize),
      room_(filling_) {}

OutputFile::~OutputFile() {
  if (!draft_.empty()) ::unlink(draft_.c_str());
}

int OutputFile::write(std::string_view bytes, bool last) const {
  return filter_ ? write_all(descriptor_.number(), filter_(bytes, last)) : write_all(descriptor_.number(), bytes);
}

void OutputFile::await_write() {
  if (written_.valid()) failure_ = written_.get();
}

std::span<char> OutputFile::next_buffer(const char* end, std::size_t size) {
  await_write();
  const std::string_view bytes(filling_.data(), end);
  std::swap(filling_, writing_);
  if (failure_ == 0) written_ = std::async(&OutputFile::write, this, bytes, false);
  filling_.resize(std::max({filling_.size(), size, kBufferSize}));
  return filling_;
}

Result<> OutputFile::commit() {
  await_write();
  if (failure_ == 0) failure_ = write({filling_.data(), room_.data()}, true);
  // A network file system may report a failed write only when the file is closed.
  if (::close(descriptor_.release()) != 0 && failure_ == 0) failure_ = errno;
  if (failure_ == 0 && !draft_.empty() && ::rename(draft_.c_str(), path_.c_str()) != 0) failure_ = errno;
  if (failure_ != 0) return cannot_write(path_, failure_);
  draft_.clear();
  return Done{};
}

}  // namespace cutape
