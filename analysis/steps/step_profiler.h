#pragma once

#include "analysis/ranges/range_stems.h"
#include "analysis/steps/steps.h"
#include "model/steps/step_plan.h"

namespace cutape::analysis {

/// Adds up what each of a process's steps went to, keeps the slowest, and compares those with the rest.
class StepProfiler {
 public:
  StepProfiler(const model::StepPlan& plan, bool keeps_each);

  bool has_gpu() const { return steps_.has_gpu; }
  std::int64_t usual_time() const { return usual_time_; }

  void begin(tape::Timestamp time);
  void add(Part busy, std::int64_t time) { current_.parts[busy] += time; }
  void add(const Idle& idle);
  void add(const GpuOperation& operation);
  void end(const model::Step& step, tape::Timestamp time);

  /// The names of the operations that it was given must still be there.
  Steps finish(const RangeStems& ranges);

 private:
  using TimeByLine = std::map<std::pair<Part, const model::Location*>, std::int64_t>;

  struct Profile {
    Parts parts;
    TimeByRange ranges;
    std::vector<std::pair<std::uint32_t, std::int64_t>> work;  ///< By the id of its name.
    std::uint32_t allocations = 0;
    std::string_view allocation_call;
    TimeByLine lines;
    std::int64_t estimated = 0;  ///< The time of the work that was not timed.
  };

  struct Slow {
    double weight = 0;  ///< Its time, or less if it has more work than others.
    std::uint64_t index = 0;
    tape::TimeSpan span;
    Profile profile;

    bool operator<(const Slow& other) const { return weight > other.weight; }
  };

  struct Work {
    std::string_view name;
    Part part{};
    std::int64_t in_step = 0;
    std::int64_t in_all = 0;
  };

  void count(const Profile& profile, std::int64_t sign);
  /// `all` is the sum of the steady steps' parts.
  bool has_rare_stall(const Slow& slow, const Parts& all) const;
  /// The line whose time in `part` is furthest above its usual, and by how much.
  std::pair<const model::Location*, std::int64_t> top_line(const Profile& profile, Part part) const;
  void explain(const Slow& slow, const RangeStems& ranges, Outlier& outlier) const;

  Steps steps_;
  std::uint64_t usual_operations_;
  std::int64_t usual_time_;
  bool keeps_each_;
  tape::Timestamp start_ = 0;
  Profile current_;
  std::vector<Work> work_;
  std::vector<Slow> slowest_;  ///< A heap, with the least slow on top.
  Durations weights_;
  /// The steady steps' count and parts, by the first bits of their weight.
  std::map<std::int64_t, std::pair<std::int64_t, Parts>> by_weight_;
  // The sums of the steady steps, and in the end, of those that are no outliers.
  std::int64_t counted_ = 0;
  TimeByRange ranges_;
  TimeByLine lines_;
};

}  // namespace cutape::analysis
