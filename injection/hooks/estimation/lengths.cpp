#include "injection/hooks/estimation/lengths.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace cutape::hooks {
namespace {

constexpr double kResolution = 300;
constexpr double kWeightOfInference = 0.25;

double squared(double value) { return value * value; }

std::uint64_t blocks_of(const LogEntry& work) { return std::uint64_t{work.grid[0]} * work.grid[1] * work.grid[2]; }

/// The same for work whose size is within a factor of two, from any stack.
std::uint64_t family_of(const LogEntry& work) {
  if (work.effect == Effect::kGraph) return mix_key(~work.kind(), work.value);
  const auto magnitude = [](std::uint64_t size) { return static_cast<std::uint64_t>(std::bit_width(size)); };
  if (work.kernel != nullptr) return mix_key(work.kernel->name_hash, ~magnitude(blocks_of(work)));
  return mix_key(~work.kind(), magnitude(work.value));
}

double first_guess(const LogEntry& work) {
  constexpr double kShortWork = 2000;
  if (work.effect != Effect::kCopy && work.effect != Effect::kMemset) return kShortWork;
  const bool is_on_device = work.effect == Effect::kMemset || work.direction == tape::Direction::kDtoD;
  const double bytes_per_nanosecond = is_on_device ? 1000 : 25;
  return kShortWork + static_cast<double>(work.value) / bytes_per_nanosecond;
}

}  // namespace

// Later samples weigh more, since the first are of warm-up, and the work may change.
void Lengths::Moments::add(double length) {
  constexpr double kLeastWeight = 1.0 / 16;
  // One freak must not pass for the length of all that follow it. A lasting change raises this limit quickly.
  if (samples >= 2) length = std::min(length, 8 * mean + 4 * std::sqrt(variance));
  const double weight = std::max(2.0 / (samples + 2), kLeastWeight);
  const double difference = length - mean;
  mean += weight * difference;
  variance = (1 - weight) * (variance + weight * squared(difference));
  samples = std::min(samples + 1, 1000U);
}

bool Lengths::Moments::explains(RoughLength length) const {
  return samples > 0 && variance < squared(mean / 4) && length.likely < 0.9 * mean && mean <= length.at_most;
}

Lengths::Moments* Lengths::find(std::uint64_t key) {
  if (const auto known = recent_.find(key); known != recent_.end()) return &known->second;
  return older_.contains(key) ? &find_or_add(key) : nullptr;
}

Lengths::Moments& Lengths::find_or_add(std::uint64_t key) {
  constexpr std::size_t kMaxKeys = 32 << 10;
  if (const auto known = recent_.find(key); known != recent_.end()) return known->second;
  const auto older = older_.extract(key);
  if (recent_.size() >= kMaxKeys) {
    older_.swap(recent_);
    recent_.clear();
  }
  return recent_[key] = older ? older.mapped() : Moments{};
}

void Lengths::learn(const LogEntry& work, double length) {
  for (const std::uint64_t key : {work.site, work.key, family_of(work)}) find_or_add(key).add(length);
}

void Lengths::add_sample(const LogEntry& work, double length) {
  find_or_add(work.site).explained_in_a_row = 0;
  learn(work, length);
}

double Lengths::add_rough_sample(const LogEntry& work, RoughLength length) {
  constexpr std::uint8_t kMaxInARow = 8;  // After so many, the work has become shorter.
  Moments& known = find_or_add(work.site);
  if (!known.explains(length)) {
    known.explained_in_a_row = 0;
  } else if (known.explained_in_a_row < kMaxInARow) {
    ++known.explained_in_a_row;
    return known.mean;
  }
  if (length.may_have_ended) known.bound = length;
  if (!length.may_have_ended || (known.samples > 0 && length.likely < known.mean)) learn(work, length.likely);
  return length.likely;
}

void Lengths::add_inference(const LogEntry& work, double length) {
  Moments& known = find_or_add(work.site);
  if (known.samples > 0 || known.is_share) return;
  known.mean += (length - known.mean) * (std::exchange(known.is_inferred, true) ? kWeightOfInference : 1);
}

void Lengths::add_share(const LogEntry& work, double length) {
  Moments& known = find_or_add(work.site);
  if (known.samples > 0) return;
  known.mean += (length - known.mean) * (std::exchange(known.is_share, true) ? kWeightOfInference : 1);
}

const Lengths::Moments* Lengths::relatives_of(const LogEntry& work) {
  const Moments* same_key = find(work.key);
  return same_key != nullptr ? same_key : find(family_of(work));
}

Length Lengths::of(const LogEntry& work) {
  const Moments* found = find(work.site);
  const Moments own = found != nullptr ? *found : Moments{};
  if (own.samples > 0)
    return {own.mean, own.variance + squared(own.mean * (0.03 + 0.5 / own.samples)) + squared(kResolution)};
  if (own.is_share) return {own.mean, squared(own.mean / 4) + squared(kResolution)};
  if (own.bound) {
    const Moments* like = relatives_of(work);
    const bool is_alike = like != nullptr && like->mean <= own.bound->at_most;
    return {is_alike ? like->mean : own.bound->likely, squared(own.bound->at_most / 2)};
  }
  if (const Moments* like = own.is_inferred ? nullptr : relatives_of(work))
    return {like->mean, like->variance + squared(like->mean) + squared(10 * kResolution)};
  const double mean = own.is_inferred ? own.mean : first_guess(work);
  return {mean, kUnknown.variance + squared(mean), true};
}

Length Lengths::in_chain(const LogEntry& work) {
  if (const Moments* own = find(work.site); own != nullptr && own->samples > 0) return of(work);
  const Moments* like = relatives_of(work);
  if (like == nullptr) return {first_guess(work), kUnknown.variance, true};
  // A grid that the GPU can hold all at once may loop over any amount of work. A larger one grows with its work.
  constexpr std::uint64_t kMaxResidentBlocks = 1024;
  return {like->mean, like->variance + squared(like->mean * (blocks_of(work) > kMaxResidentBlocks ? 0.25 : 100))};
}

}  // namespace cutape::hooks
