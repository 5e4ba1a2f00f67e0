#include "tape/string_table.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <protozero/pbf_writer.hpp>
#include <utility>

#include "tape/schema.h"

namespace cutape::tape {
namespace {

constexpr std::size_t kPageSize = 64 << 10;

}  // namespace

std::string& StringTable::page_with_room(std::size_t size) {
  if (pages_.empty() || pages_.back().fields.capacity() - pages_.back().fields.size() < size) {
    Page page;
    page.fields.reserve(std::max(size, kPageSize));
    pages_.push_back(std::move(page));
  }
  return pages_.back().fields;
}

StringTable::Entry StringTable::intern(std::string_view text) {
  Key key{XXH3_64bits(text.data(), text.size()), text};
  if (const auto known = numbers_.find(key); known != numbers_.end()) return {known->first.text, known->second};

  std::string& fields = page_with_room(text.size() + kTagAllowance);
  const std::size_t before = fields.size();
  protozero::pbf_writer(fields).add_bytes(field::kString, text.data(), text.size());
  key.text = std::string_view(fields).substr(fields.size() - text.size());
  try {
    numbers_.emplace(key, numbers_.size() + 1);
  } catch (...) {
    fields.resize(before);  // Readers number strings by counting them.
    throw;
  }
  new_bytes_ += text.size();
  return {key.text, numbers_.size()};
}

void StringTable::take_new(std::vector<std::string>& parts) {
  for (Page& page : pages_) {
    if (page.taken == page.fields.size()) continue;
    parts.emplace_back(page.fields, page.taken);
    page.taken = page.fields.size();
  }
  new_bytes_ = 0;
}

void StringTable::take_last(std::vector<std::string>& parts) {
  parts.reserve(parts.size() + pages_.size());
  for (Page& page : pages_) {
    if (page.taken < page.fields.size()) parts.push_back(std::move(page.fields.erase(0, page.taken)));
  }
  *this = {};
}

}  // namespace cutape::tape
