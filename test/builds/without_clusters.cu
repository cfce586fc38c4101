// Compiled to compute_80 PTX alone, so that every GPU runs the path without clusters.
#include "builds/launch.cuh"

namespace logitkit::test {
namespace {

// A policy of its own keeps the linker from merging this kernel with the library's.
struct compute_80_policy : default_policy<__nv_bfloat16> {};

}  // namespace

result call_bf16_without_clusters(const call& args) { return launch<__nv_bfloat16, compute_80_policy>(args); }

}  // namespace logitkit::test
