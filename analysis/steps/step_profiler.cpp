#include "analysis/steps/step_profiler.h"

#include <algorithm>
#include <bit>

namespace cutape::analysis {
namespace {

constexpr std::size_t kMaxOutliers = 100;
constexpr std::size_t kMaxListed = 1'000'000;
/// A host holds any thread up for as long now and then.
constexpr std::int64_t kMinExcess = 500'000;

}  // namespace

StepProfiler::StepProfiler(const model::StepPlan& plan, bool keeps_each)
    : usual_operations_(plan.usual_operations), usual_time_(plan.usual_time), keeps_each_(keeps_each) {
  steps_.name = plan.name();
  steps_.has_gpu = plan.device.has_value();
}

void StepProfiler::begin(tape::Timestamp time) {
  if (steps_.count > steps_.warmup_count) steps_.between += time - steps_.steady.end - current_.parts[Part::kPaused];
  for (const auto& [id, time_of_work] : current_.work) work_[id].in_step = 0;
  current_.work.clear();
  current_ = {{}, {}, std::move(current_.work), 0, {}, {}};
  start_ = time;
}

void StepProfiler::add(const Idle& idle) {
  current_.parts += idle.parts;
  for (const auto& [range, time] : idle.ranges) current_.ranges[range] += time;
  for (const Charge& charge : idle.charges) {
    if (charge.evidence != Charge::Evidence::kLikeGap && charge.stack->users_line != nullptr)
      current_.lines[{charge.part, charge.stack->users_line}] += charge.time;
  }
  current_.allocations += idle.allocations;
  if (!idle.allocation_call.empty()) current_.allocation_call = idle.allocation_call;
}

void StepProfiler::add(const GpuOperation& operation) {
  if (operation.name_id >= work_.size()) work_.resize(operation.name_id + 1);
  Work& work = work_[operation.name_id];
  work.name = operation.name;
  work.part = operation.part();
  if (const model::Location* line = users_line_of(operation.stack)) {
    std::int64_t& time = current_.lines[{work.part, line}];
    tape::add_time(time, operation.span.duration());
  }
  if (operation.is_estimated) tape::add_time(current_.estimated, operation.span.duration());
  if (work.in_step == 0) current_.work.emplace_back(operation.name_id, 0);
  tape::add_time(work.in_step, std::max<std::int64_t>(operation.span.duration(), 1));
}

void StepProfiler::end(const model::Step& step, tape::Timestamp time) {
  const tape::TimeSpan span{start_, time};
  const Parts parts = current_.parts;
  ++steps_.count;
  if (keeps_each_ && steps_.each.size() < kMaxListed) steps_.each.push_back({step.index, step.is_warmup, span, parts});
  if (step.is_warmup) {
    ++steps_.warmup_count;
    return;
  }
  steps_.steady = {steps_.count == steps_.warmup_count + 1 ? span.start : steps_.steady.start, span.end};
  if (std::exchange(current_.parts[Part::kPaused], 0) > 0) return;

  steps_.durations.add(span.duration());
  for (auto& [id, time_of_work] : current_.work) time_of_work = work_[id].in_step;
  count(current_, 1);
  // A request with twice the tokens may take twice as long.
  const double size =
      usual_operations_ > 0 ? static_cast<double>(step.operations) / static_cast<double>(usual_operations_) : 1;
  const double weight = static_cast<double>(span.duration()) / std::max(size, 1.0);
  weights_.add(static_cast<std::int64_t>(weight));
  const auto bits = static_cast<std::uint64_t>(weight);
  const int shift = std::max(static_cast<int>(std::bit_width(bits)) - 6, 0);
  auto& [alike, their_parts] = by_weight_[static_cast<std::int64_t>(bits >> shift << shift)];
  ++alike;
  their_parts += current_.parts;
  if (slowest_.size() == kMaxOutliers) {
    if (weight <= slowest_.front().weight) return;
    std::pop_heap(slowest_.begin(), slowest_.end());
    slowest_.pop_back();
  }
  slowest_.push_back({weight, step.index, span, current_});
  std::push_heap(slowest_.begin(), slowest_.end());
}

void StepProfiler::count(const Profile& profile, std::int64_t sign) {
  counted_ += sign;
  for (const auto& [range, time] : profile.ranges) ranges_[range] += sign * time;
  for (const auto& [line, time] : profile.lines) tape::add_time(lines_[line], sign * time);
  for (const auto& [id, time] : profile.work) tape::add_time(work_[id].in_all, sign * time);
}

// Where steps vary widely, as on a busy host, a stall need not stand out by the step's time alone.
bool StepProfiler::has_rare_stall(const Slow& slow, const Parts& all) const {
  constexpr std::int64_t kTimesItsMean = 10;
  const std::int64_t median = weights_.median();
  const std::int64_t least = std::max(median / 2, kMinExcess);
  const auto is_stall = [&](Part part) {
    return slow.profile.parts[part] > std::max(least, all[part] / counted_ * kTimesItsMean);
  };
  return slow.weight > static_cast<double>(median + least) &&
         std::ranges::any_of(std::array{Part::kAllocation, Part::kLoading, Part::kGarbageCollection}, is_stall);
}

Steps StepProfiler::finish(const RangeStems& ranges) {
  const std::int64_t median = weights_.median();
  const std::int64_t limit = median + std::max({median, 6 * (weights_.quantile(0.75) - median), kMinExcess});
  Parts all;
  for (const auto& [weight, alike] : by_weight_) all += alike.second;
  const auto is_within_limit = [&](const Slow& each) { return each.weight <= static_cast<double>(limit); };
  std::erase_if(slowest_, [&](const Slow& each) { return is_within_limit(each) && !has_rare_stall(each, all); });
  std::ranges::sort(slowest_, std::greater(),
                    [](const Slow& each) { return std::pair(each.span.duration(), ~each.index); });
  for (const Slow& slow : slowest_) count(slow.profile, -1);
  std::int64_t usual_count = 0;
  for (const auto& [weight, alike] : by_weight_) {
    (weight > limit ? steps_.outlier_count : usual_count) += alike.first;
    if (weight <= limit) steps_.usual += alike.second;
  }
  for (const Slow& slow : slowest_) {
    if (!is_within_limit(slow)) continue;
    ++steps_.outlier_count;
    --usual_count;
    steps_.usual -= slow.profile.parts;
  }
  steps_.outlier_count = std::max(steps_.outlier_count, std::ssize(slowest_));
  for (std::size_t part = 0; part < Parts::kCount && usual_count > 0; ++part)
    steps_.usual[static_cast<Part>(part)] /= usual_count;

  for (const Slow& slow : slowest_) {
    const double size = static_cast<double>(slow.span.duration()) / slow.weight;
    Outlier& outlier = steps_.outliers.emplace_back(
        Outlier{slow.index, slow.span, static_cast<std::int64_t>(size * static_cast<double>(median))});
    explain(slow, ranges, outlier);
  }
  return std::move(steps_);
}

std::pair<const model::Location*, std::int64_t> StepProfiler::top_line(const Profile& profile, Part part) const {
  std::pair<const model::Location*, std::int64_t> top;
  for (const auto& [key, time] : profile.lines) {
    const std::int64_t excess = time - lines_.at(key) / counted_;
    if (key.first == part && excess > top.second) top = {key.second, excess};
  }
  return top;
}

void StepProfiler::explain(const Slow& slow, const RangeStems& ranges, Outlier& outlier) const {
  const Profile& profile = slow.profile;
  const std::int64_t half = (slow.span.duration() - outlier.usual) / 2;
  const auto blame = [&](Part part, std::int64_t excess, std::vector<std::string> place) {
    if (excess <= std::max(half, outlier.cause_time)) return;
    std::tie(outlier.cause, outlier.cause_time, outlier.place) = std::tuple(part, excess, std::move(place));
  };
  const auto excess_of = [&](Part part) { return profile.parts[part] - steps_.usual[part]; };
  outlier.allocations = profile.allocations;
  blame(Part::kAllocation, excess_of(Part::kAllocation), {std::string(profile.allocation_call)});
  for (const Part part : {Part::kLoading, Part::kGarbageCollection, Part::kData, Part::kWaiting, Part::kQueued})
    blame(part, excess_of(part), {});

  for (const Part part : {Part::kCompute, Part::kCopy, Part::kCollective}) {
    std::vector<std::string> name;
    for (const auto& [id, time] : profile.work) {
      if (work_[id].part == part && time - work_[id].in_all / counted_ > excess_of(part) / 2)
        name = {std::string(work_[id].name)};
    }
    blame(part, excess_of(part), std::move(name));
  }

  TimeByRange excesses;
  for (const auto& [range, time] : profile.ranges)
    excesses[range] = std::max<std::int64_t>(0, time - ranges_.at(range) / counted_);
  const auto [range, excess] = ranges.holder_of(excesses);
  const RangeTree::Node& node = ranges.tree()[range];
  // To be inside the step, or inside a range around all steps, explains nothing.
  const bool is_all_around =
      node.on_cpu.count() < steps_.count / 2 && node.on_cpu.total() >= steps_.steady.duration() - 2 * outlier.usual;
  if (range != RangeTree::kRoot && node.label.name != steps_.name && !is_all_around)
    blame(Part::kCpu, excess, ranges.tree().path_to(range));
  if (outlier.cause != Part::kCpu)
    blame(Part::kCpu, std::min(top_line(profile, Part::kCpu).second, excess_of(Part::kCpu)), {});
  // Estimates can show that some work took longer, but not which.
  if (outlier.cause <= Part::kCollective && 2 * profile.estimated > outlier.cause_time) return outlier.place.clear();
  if (outlier.cause) outlier.location = top_line(profile, *outlier.cause).first;
}

}  // namespace cutape::analysis
