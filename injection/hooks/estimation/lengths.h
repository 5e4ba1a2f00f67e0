#pragma once

#include <optional>
#include <unordered_map>

#include "injection/hooks/log_entry.h"

namespace cutape::hooks {

/// How long some work is expected to take, in nanoseconds.
struct Length {
  double mean = 0;
  double variance = 0;
  bool is_guess = false;  ///< Nothing like it has been timed.
};

/// What a pair of events says of work whose start it does not show. A launch call may go on long after it has started
/// its work, and the first event may have had to wait.
struct RoughLength {
  double likely = 0;            ///< If it started as its call returned.
  double at_most = 0;           ///< If it started right after the first event.
  bool may_have_ended = false;  ///< Before the second event came, so it may be shorter than either.
};

/// Learns lengths from samples, by site, in bounded memory. Work whose site has had none is taken to be like other work
/// of its key, or else of its kernel and of about its size.
class Lengths {
 public:
  /// Of what holds a stream up for a time that is not known.
  static constexpr Length kUnknown{0, 1e12, true};

  void add_sample(const LogEntry& work, double length);
  /// Returns the length that it is taken to have had.
  double add_rough_sample(const LogEntry& work, RoughLength length);
  /// A length that follows only from the work around it. It counts until there is a sample.
  void add_inference(const LogEntry& work, double length);

  /// Its part of a chain's measured time. That counts too until there is a sample.
  void add_share(const LogEntry& work, double length);

  Length of(const LogEntry& work);
  /// What a chain's time is to be shared out by. It leaves earlier shares out, or a wrong one would stay for ever.
  Length in_chain(const LogEntry& work);

 private:
  struct Moments {
    void add(double length);
    /// Whether it is steady work, and an early start could be why it reads far too short.
    bool explains(RoughLength length) const;

    double mean = 0;
    double variance = 0;
    std::optional<RoughLength> bound;  ///< The latest of work that may have ended.
    std::uint32_t samples = 0;
    std::uint8_t explained_in_a_row = 0;
    bool is_inferred = false;
    bool is_share = false;
  };

  void learn(const LogEntry& work, double length);
  /// Those of the work that is most like this, of the same key or family. Null if none has been timed.
  const Moments* relatives_of(const LogEntry& work);
  Moments* find(std::uint64_t key);
  Moments& find_or_add(std::uint64_t key);

  /// When the first is full it becomes the second, so a key is forgotten once it has been out of use for that long.
  std::unordered_map<std::uint64_t, Moments> recent_;
  std::unordered_map<std::uint64_t, Moments> older_;
};

}  // namespace cutape::hooks
