#pragma once

#include <unordered_map>

#include "injection/hooks/log_entry.h"

namespace cutape::hooks {

/// How long some work is expected to take, in nanoseconds.
struct Length {
  double mean = 0;
  double variance = 0;
  bool is_guess = false;  ///< Nothing like it has been timed.
};

/// Learns lengths from samples, by site, in bounded memory. Work whose site has had none is taken to be like other work
/// of its key, or else of its kernel and of about its size.
class Lengths {
 public:
  /// Of what holds a stream up for a time that is not known.
  static constexpr Length kUnknown{0, 1e12, true};

  void add_sample(const LogEntry& work, double length);
  /// A length that follows only from the work around it. It counts until there is a sample.
  void add_inference(const LogEntry& work, double length);

  /// Its part of a chain's measured time. That counts too until there is a sample.
  void add_share(const LogEntry& work, double length);
  /// It took this long at most.
  void add_bound(const LogEntry& work, double length);

  Length of(const LogEntry& work);
  /// What a chain's time is to be shared out by. It leaves earlier shares out, or a wrong one would stay for ever.
  Length in_chain(const LogEntry& work);

 private:
  struct Moments {
    void add(double length);

    double mean = 0;
    double variance = 0;
    double bound = 0;  ///< The latest, if there has been one.
    std::uint32_t samples = 0;
    bool is_inferred = false;
    bool is_share = false;
  };

  /// Those of the work that is most like this, of the same key or family. Null if none has been timed.
  const Moments* relatives_of(const LogEntry& work);
  Moments* find(std::uint64_t key);
  Moments& find_or_add(std::uint64_t key);

  /// When the first is full it becomes the second, so a key is forgotten once it has been out of use for that long.
  std::unordered_map<std::uint64_t, Moments> recent_;
  std::unordered_map<std::uint64_t, Moments> older_;
};

}  // namespace cutape::hooks
