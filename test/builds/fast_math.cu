// Compiled with --use_fast_math, for fp32, whose subnormals that flag would flush.
#include "builds/launch.cuh"

namespace logitkit::test {
namespace {

// A policy of its own keeps the linker from merging this kernel with the library's.
struct fast_math_policy : default_policy<float> {};

}  // namespace

result call_fp32_with_fast_math(const call& args) { return launch<float, fast_math_policy>(args); }

}  // namespace logitkit::test
