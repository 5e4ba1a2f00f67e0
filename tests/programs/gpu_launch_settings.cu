// Launches that go wrong unless they are given their settings.

#include <cooperative_groups.h>

#include <array>

#include "examples/cuda_check.h"
#include "tests/programs/cases.h"

constexpr unsigned kBlocks = 8;
constexpr unsigned kSharedWords = 25'000;  // More than a kernel gets without asking.

/// Each block writes the number of the next in its cluster, which it reads from that block's shared memory.
__global__ void pass_round([[maybe_unused]] unsigned* values) {
#if __CUDA_ARCH__ >= 900
  extern __shared__ unsigned words[];
  const cooperative_groups::cluster_group cluster = cooperative_groups::this_cluster();
  unsigned* last = &words[kSharedWords - 1];
  *last = blockIdx.x;
  cluster.sync();
  values[blockIdx.x] = *cluster.map_shared_rank(last, (cluster.block_rank() + 1) % cluster.num_blocks());
  cluster.sync();
#endif
}

/// Each block writes what the next had written before all met.
__global__ void meet([[maybe_unused]] unsigned* values) {
#ifdef __CUDA_ARCH__
  values[kBlocks + blockIdx.x] = blockIdx.x;
  cooperative_groups::this_grid().sync();
  values[blockIdx.x] = values[kBlocks + (blockIdx.x + 1) % kBlocks];
#endif
}

namespace {

unsigned* values = nullptr;

void clustered(const Arguments& /*unused*/) {
  std::array<cudaLaunchAttribute, 2> attributes{};
  attributes[0].id = cudaLaunchAttributeClusterDimension;
  attributes[0].val.clusterDim = {4, 1, 1};
  attributes[1].id = cudaLaunchAttributeMemSyncDomain;
  attributes[1].val.memSyncDomain = cudaLaunchMemSyncDomainRemote;
  constexpr int kSharedBytes = kSharedWords * sizeof(unsigned);
  const cudaLaunchConfig_t config{kBlocks, 1, kSharedBytes, nullptr, attributes.data(), attributes.size()};
  check(cudaFuncSetAttribute(pass_round, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes));
  check(cudaLaunchKernelEx(&config, pass_round, values));
}

void cooperative_by_call(const Arguments& /*unused*/) {
  std::array<void*, 1> arguments = {static_cast<void*>(&values)};
  check(cudaLaunchCooperativeKernel(meet, kBlocks, 1, arguments.data()));
}

void cooperative_by_attribute(const Arguments& /*unused*/) {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeCooperative;
  attribute.val.cooperative = 1;
  const cudaLaunchConfig_t config{kBlocks, 1, 0, nullptr, &attribute, 1};
  check(cudaLaunchKernelEx(&config, meet, values));
}

}  // namespace

int main(int argc, char** argv) {
  std::array<unsigned, std::size_t{2} * kBlocks> results{};
  check(cudaMalloc(&values, sizeof results));
  check(cudaMemset(values, 0, sizeof results));
  const int status = run_case({{"clustered", clustered},
                               {"cooperative-by-call", cooperative_by_call},
                               {"cooperative-by-attribute", cooperative_by_attribute}},
                              argc, argv);
  check(cudaMemcpy(results.data(), values, sizeof results, cudaMemcpyDeviceToHost));
  for (unsigned block = 0; block < kBlocks; ++block) std::printf("%u ", results[block]);
  return status;
}
