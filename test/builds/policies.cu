#include "builds/launch.cuh"

namespace logitkit::test {
namespace {

struct narrow_blocks {
  static constexpr bool all_kernels = true;
  static constexpr int block_threads = 128;
  static constexpr int items_per_thread = 32;
  static constexpr int loads_per_thread = 1;
  static constexpr cub::BlockReduceAlgorithm reduction = cub::BLOCK_REDUCE_RAKING;
};

struct wide_blocks : default_policy<float> {
  static constexpr int block_threads = 1024;
  static constexpr int items_per_thread = 4;
  static constexpr int loads_per_thread = 2;
};

}  // namespace

result call_bf16_in_narrow_blocks(const call& args) { return launch<__nv_bfloat16, narrow_blocks>(args); }

result call_fp32_in_wide_blocks(const call& args) { return launch<float, wide_blocks>(args); }

}  // namespace logitkit::test
