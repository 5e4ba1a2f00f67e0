#include <fmt/format.h>

#include "analysis/analyzer.h"
#include "model/windows/selection.h"
#include "tests/support/catch.h"
#include "tests/support/simulated_job.h"

namespace cutape::test {
namespace {

using analysis::Part;

constexpr std::int64_t kMillisecond = 1'000'000;

/// A training job of a seeded shape. Its one outlier has a seeded cause.
struct Training {
  explicit Training(unsigned seed) : random(seeded(seed)) {}

  std::uint64_t pick(std::uint64_t least, std::uint64_t most) { return least + random() % (most - least + 1); }

  void micro_batch() {
    job.copy(tape::Direction::kHtoD, 1 << 20, 40'000);
    for (const char* pass : {"forward", "backward"}) {
      for (std::uint64_t layer = 0; layer < layers; ++layer) {
        for (std::uint64_t kind = 0; kind < kinds; ++kind)
          job.launch(fmt::format("{}_{}", pass, kind), kernel_time * static_cast<std::int64_t>(pick(90, 110)) / 100);
      }
      job.launch(fmt::format("{}_head", pass), kernel_time);
    }
  }

  void fault() {
    if (cause == Part::kCpu) job.in_range("save", [&] { job.work_on_cpu(stall); });
    if (cause == Part::kLoading) job.call("cuModuleLoadData", tape::Purpose::kLoad, stall);
    if (cause == Part::kGarbageCollection)
      job.in_range("garbage collection (generation 2)", [&] { job.work_on_cpu(stall); }, 1);
    for (int left = cause == Part::kAllocation ? 50 : 0; left > 0; --left)
      job.call("cudaMalloc", tape::Purpose::kAllocate, stall / 50);
    if (!cause) job.work_on_cpu(stall);
  }

  void step(std::uint64_t index) {
    if (index <= warmup) job.call("cuModuleLoadData", tape::Purpose::kLoad, 30 * kMillisecond);
    if (index == outlier) {
      job.synchronize();
      fault();
    }
    for (std::uint64_t batch = 0; batch < micro_batches; ++batch) micro_batch();
    job.launch("update", 3 * kernel_time * static_cast<std::int64_t>(micro_batches));
    if (waits) job.synchronize();
  }

  analysis::Report run() {
    job.declare(tape::Name{tape::Named::kDomain, 1, "Python"});
    for (std::uint64_t left = pick(0, 30); left > 0; --left) job.launch(fmt::format("set_up_{}", pick(0, 20)), 3000);
    job.work_on_cpu(50 * kMillisecond);
    for (std::uint64_t index = 1; index <= steps; ++index) {
      annotated ? job.in_range(fmt::format("iteration {}", index), [&] { step(index); }) : step(index);
    }
    job.synchronize();
    job.work_on_cpu(300 * kMillisecond);
    job.copy(tape::Direction::kDtoH, 1 << 20, 40'000);
    return job.report();
  }

  std::mt19937_64 random;
  SimulatedJob job;
  std::uint64_t steps = pick(12, 30);
  std::uint64_t warmup = pick(0, 3);
  std::uint64_t outlier = pick(warmup + 3, steps);
  std::uint64_t layers = pick(1, 4);
  std::uint64_t kinds = pick(1, 3);
  std::uint64_t micro_batches = pick(1, 3);
  std::int64_t kernel_time = static_cast<std::int64_t>(pick(20'000, 200'000));
  std::int64_t stall = 200 * kMillisecond;
  bool annotated = pick(0, 1) == 1;
  bool waits = pick(0, 1) == 1;  ///< If not, the CPU runs far ahead.
  std::optional<Part> cause = std::array<std::optional<Part>, 5>{Part::kCpu, Part::kLoading, Part::kGarbageCollection,
                                                                 Part::kAllocation, std::nullopt}[pick(0, 4)];
};

Lines rules_of(const analysis::Report& report) {
  Lines rules;
  for (const analysis::Advice& advice : report.advice) rules.emplace_back(advice.rule);
  return rules;
}

}  // namespace

TEST_CASE("where steps vary widely, a rare stall is an outlier though its step is under twice the median") {
  const std::uint64_t stalls_every = GENERATE(100U, 4U);
  SimulatedJob job;
  for (std::uint64_t index = 1; index <= 120; ++index) {
    job.in_range("step", [&] {
      for (int left = 10; left > 0; --left) {
        job.launch("work", 10'000);
        job.work_on_cpu(static_cast<std::int64_t>(3 + index % 3) * kMillisecond);
        if (index % stalls_every == 1) job.call("cudaMalloc", tape::Purpose::kAllocate, index > 1 ? 2'500'000 : 0);
      }
      job.launch("work", 10'000);
    });
  }
  const analysis::Steps steps = job.report().steps.at(0);
  REQUIRE(steps.outliers.size() == (stalls_every == 100 ? 1 : 0));
  CHECK(steps.outlier_count == std::ssize(steps.outliers));
  if (stalls_every != 100) return;
  CHECK(std::pair(steps.outliers[0].index, steps.outliers[0].cause) ==
        std::pair(101UL, std::optional(Part::kAllocation)));
  CHECK(steps.usual[Part::kAllocation] < kMillisecond / 10);
}

TEST_CASE("the steps, the warm-up and the outlier of any generated job are found, and a step's parts sum to it") {
  for (unsigned seed = 0; seed < 60; ++seed) {
    Training job(seed);
    INFO(fmt::format("seed {}: {} steps of {} batches, {} of warm-up, outlier {}, annotated {}, waits {}", seed,
                     job.steps, job.micro_batches, job.warmup, job.outlier, job.annotated, job.waits));
    const analysis::Report report = job.run();
    REQUIRE(report.steps.size() == 1);
    const analysis::Steps& steps = report.steps[0];
    CHECK(steps.count == job.steps);
    CHECK(steps.warmup_count == job.warmup);
    const auto batches = static_cast<std::int64_t>(job.micro_batches);
    const std::int64_t on_gpu =
        batches * (40'000 + job.kernel_time * static_cast<std::int64_t>(2 * job.layers * job.kinds + 5));
    CHECK(std::abs(steps.durations.median() - on_gpu) < on_gpu / 20 + 20'000);
    for (const analysis::StepTime& step : steps.each) CHECK(step.parts.sum() == step.span.duration());
    CHECK(report.steady_span.end < report.span.end - 290 * kMillisecond);

    REQUIRE(steps.outliers.size() == 1);
    const analysis::Outlier& outlier = steps.outliers[0];
    CHECK(outlier.index == job.outlier);
    REQUIRE(outlier.cause == job.cause);
    CHECK(outlier.cause_time <= job.stall + 100);
    CHECK(outlier.cause_time >= (job.cause ? job.stall * 9 / 10 : 0));
    if (job.cause == Part::kCpu) CHECK(outlier.place.back() == "save");
  }
}

TEST_CASE("work in no order, and work that does not repeat, has no steps") {
  for (unsigned seed = 0; seed < 20; ++seed) {
    INFO("seed " << seed);
    auto random = seeded(seed);
    SimulatedJob job;
    for (int left = 300; left > 0; --left)
      job.launch(fmt::format("kernel_{}", random() % (seed < 10 ? 12 : 10'000)), 100'000);
    const analysis::Report report = job.report();
    CHECK(report.steps.empty());
    CHECK_FALSE(report.steady);
  }
}

TEST_CASE("steps are found where every kernel comes twice in each") {
  SimulatedJob job;
  for (int step = 0; step < 20; ++step) {
    for (const char* name : {"a", "a", "b", "b"}) job.launch(name, 100'000);
  }
  const analysis::Steps steps = job.report().steps.at(0);
  CHECK(steps.count >= 19);
  CHECK(steps.count <= 20);
  CHECK(std::abs(steps.durations.median() - 400'000) < 4000);
}

TEST_CASE("a request with more tokens is no outlier, and epochs and layers are no steps") {
  SimulatedJob requests;
  for (int request = 0; request < 30; ++request) {
    requests.in_range("request", [&] {
      for (int token = request == 20 ? 40 : 8; token > 0; --token) requests.launch("decode", 200'000);
      requests.synchronize();
    });
  }
  CHECK(requests.report().steps.at(0).outliers.empty());

  SimulatedJob job;
  for (int epoch = 0; epoch < 3; ++epoch) {
    job.in_range("epoch", [&] {
      for (int step = 0; step < 40; ++step) {
        job.launch("embed", 100'000);
        for (int layer = 0; layer < 6; ++layer) job.in_range("layer", [&] { job.launch("attend", 100'000); });
      }
    });
  }
  CHECK(job.report().steps.at(0).count == 120);
}

TEST_CASE("validation and logging do not change what a step is") {
  const auto train = [](SimulatedJob& job, int kernels = 8) {
    for (int kernel = 0; kernel < kernels; ++kernel) job.launch(fmt::format("layer_{}", kernel), kMillisecond);
  };
  SimulatedJob annotated;
  for (int step = 0; step < 100; ++step) annotated.in_range("train_step", [&] { train(annotated); });
  for (int step = 0; step < 30; ++step) annotated.in_range("val_step", [&] { train(annotated, 3); });
  const analysis::Report report = annotated.report();
  CHECK(report.steps.at(0).name == "train_step");
  CHECK(report.gpu_time_after_steps == 90 * kMillisecond);

  SimulatedJob job;
  for (int step = 1; step <= 200; ++step) {
    train(job);
    for (int left = step % 10 == 0 ? 4 : 0; left > 0; --left) job.launch(fmt::format("log_{}", left), 5000);
    for (int left = step % 50 == 0 ? 10 : 0; left > 0; --left) job.launch("validate", kMillisecond);
  }
  CHECK(job.report().steps.at(0).count == 200);

  SimulatedJob logging;
  for (int step = 1; step <= 200; ++step) {
    train(logging);
    for (int left = step % 10 == 0 ? 4 : 0; left > 0; --left) logging.launch(fmt::format("log_{}", left), 5000);
  }
  CHECK(logging.report().steps.at(0).count == 200);
}

TEST_CASE("outliers that are too many to keep are counted, and are no part of a usual step") {
  SimulatedJob job;
  for (int step = 1; step <= 1000; ++step) {
    job.in_range("step", [&] {
      job.work_on_cpu(step % 5 == 0 ? 50 * kMillisecond : 0);
      job.launch("work", kMillisecond);
      job.synchronize();
    });
  }
  const analysis::Steps steps = job.report().steps.at(0);
  CHECK(steps.outlier_count == 200);
  CHECK(steps.usual[Part::kCpu] < kMillisecond / 100);
}

TEST_CASE("a gap is shared among ranges by how far each overlaps it, and the longest gap counts") {
  SimulatedJob job;
  job.launch("first", kMillisecond);
  job.synchronize();
  job.in_range("read", [&] { job.work_on_cpu(900 * kMillisecond); });
  job.in_range("upload", [&] { job.copy(tape::Direction::kHtoD, 1 << 20, 100'000); });
  const analysis::Report report = job.report();
  REQUIRE(rules_of(report) == Lines{"gpu-idle"});
  CHECK(report.advice[0].evidence.ends_with(R"(for 900 ms of that the CPU was in "read")"));
}

TEST_CASE("waits in a loop are charged for the gaps that follow, and a CPU that is never ahead is launch-bound") {
  const auto run = [](std::int64_t long_kernel, int reads) {
    SimulatedJob job;
    for (int step = 0; step < 30; ++step) {
      job.launch("at::native::product", long_kernel);
      for (int left = reads; left > 0; --left) {
        job.copy(tape::Direction::kDtoH, 4, 1000);
        job.synchronize();
      }
      for (int left = 60; left > 0; --left) {
        job.work_on_cpu(20'000);
        job.launch("small", 2000);
      }
    }
    return job.report();
  };
  CHECK(rules_of(run(10 * kMillisecond, 0)).empty());
  const analysis::Report reading = run(10 * kMillisecond, 20);
  REQUIRE(rules_of(reading) == Lines{"needless-sync"});
  CHECK(reading.advice[0].fix.find(".item()") != std::string_view::npos);
  CHECK(rules_of(run(2000, 1)) == Lines{"launch-bound"});
}

TEST_CASE("only products with no tensor cores are slow, and a copy on the host is no GPU time") {
  const auto rules_for = [](const std::string& kernel) {
    SimulatedJob job;
    for (int step = 0; step < 10; ++step) job.launch(kernel, kMillisecond);
    return rules_of(job.report());
  };
  for (const char* slow :
       {"ampere_sgemm_128x64_nn", "volta_dgemm_128x64_nt", "cutlass_80_simt_sgemm_256x128_8x4_nn_align1"})
    CHECK(rules_for(slow) == Lines{"slow-precision"});
  for (const char* fast : {"sm90_xmma_gemm_f32f32_tf32f32_f32_nn", "cutlass_80_tensorop_d884gemm_64x64",
                           "gemv2N_kernel<float>", "softmax<float>"})
    CHECK(rules_for(fast).empty());

  SimulatedJob job;
  job.launch("work", kMillisecond);
  job.copy(tape::Direction::kHtoH, 1 << 20, 50 * kMillisecond);
  const analysis::Report report = job.report();
  CHECK(report.all.devices.at(0).busy == kMillisecond);
  CHECK(report.all.gpu_time() == kMillisecond);
}

TEST_CASE("counts stay exact past 20,000 places") {
  analysis::RangeTree tree;
  for (int step = 0; step < 9000; ++step) {
    const analysis::NodeId outer = tree.child(0, fmt::format("step {}", step), nullptr);
    for (const char* name : {"conv1", "conv2", "fp8"}) tree[tree.child(outer, name, nullptr)].on_cpu.add(1);
  }
  std::map<std::string, std::uint64_t> counts;
  for (const analysis::NodeId id : tree.in_order()) counts[tree[id].label.name] += tree[id].count();
  for (const char* name : {"conv1", "conv2", "fp8"}) CHECK(counts[name] == 9000);
  CHECK(tree.size() < 21'000);
}

TEST_CASE("a step, the slowest one and the steady state can be selected, whether or not ranges mark them") {
  for (unsigned seed = 0; seed < 12; ++seed) {
    INFO("seed " << seed);
    Training job(seed);
    const analysis::Steps all = job.run().steps.at(0);
    const Scratch scratch;
    const auto path = scratch.write("a.tape", job.job.bytes());
    const auto steps_in = [&](const model::Selection& selection) {
      Result<model::Recording> recording = model::Recording::open({path});
      REQUIRE(select(*recording, selection));
      analysis::Analyzer analyzer(*recording, true);
      summarize(*recording);
      std::vector<std::uint64_t> indexes;
      const analysis::Report report = analyzer.finish();
      for (const analysis::StepTime& step : report.steps.at(0).each) {
        indexes.push_back(step.index);
        CHECK(step.span == all.each.at(step.index - 1).span);
        CHECK(step.parts[Part::kCompute] == all.each.at(step.index - 1).parts[Part::kCompute]);
      }
      return indexes;
    };
    using Indexes = std::vector<std::uint64_t>;
    CHECK(steps_in({{}, {}, "step:slowest", false, {}}) == Indexes{job.outlier});
    CHECK(steps_in({{}, {}, "step:5", false, {}}) == Indexes{5});
    CHECK(steps_in({{}, {}, "step:-1", false, {}}) == Indexes{job.steps});
    CHECK(steps_in({{}, {}, {}, true, {}}).size() == all.count - all.warmup_count);
  }
}

}  // namespace cutape::test
