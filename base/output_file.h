#pragma once

#include <filesystem>
#include <functional>
#include <future>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/descriptor.h"
#include "base/pen.h"
#include "base/result.h"

namespace cutape {

/// A buffered file that appears under its name only when it is whole, so that no export is ever half written.
/// Pipes, devices and standard output (the path "-") cannot be renamed, and are written directly.
/// A full buffer is written by another thread, while the next one fills.
class OutputFile final : public Paper {
 public:
  static Result<std::unique_ptr<OutputFile>> create(const std::filesystem::path& path);

  OutputFile(Descriptor descriptor, std::filesystem::path path, std::filesystem::path draft);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  /// Removes what was written, unless it was committed.
  ~OutputFile() override;

  template <class Value>
  OutputFile& operator<<(const Value& value) {
    Pen(*this) << value;
    return *this;
  }

  /// Has each buffer turned into what `filter` returns, on the writing thread. What one `<<` writes is never split
  /// between buffers. It must be set before anything is written.
  using Filter = std::function<std::string(std::string_view bytes, bool last)>;
  void pass_through(Filter filter) { filter_ = std::move(filter); }

  /// For a writer that must open the file itself. Empty if this is a stream.
  const std::filesystem::path& draft() const { return draft_; }
  /// Makes `commit` fail with this `errno`.
  void fail(int code) { failure_ = code; }

  /// Whether a write has failed, so that a long job can give up early. `commit` says why.
  bool failed() const { return failure_ != 0; }

  Result<> commit();

 private:
  std::span<char> turn_over(const char* end, std::size_t size) override;
  void await_write();
  /// Returns 0 or an `errno`.
  int write(std::string_view bytes, bool last) const;

  Descriptor descriptor_;
  Filter filter_;
  std::filesystem::path path_;
  std::filesystem::path draft_;  ///< Empty if `path_` is written directly.
  std::vector<char> filling_;
  std::vector<char> writing_;
  std::future<int> written_;
  int failure_ = 0;
};

}  // namespace cutape
