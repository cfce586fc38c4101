#include "builds/launch.cuh"

namespace logitkit::test {

result call_int8_with_soft_cap(const call& args) { return launch<std::int8_t>(args, soft_cap{}); }

result call_fp16_with_bias_by_place(const call& args) { return launch<__half>(args, bias_by_place{}); }

}  // namespace logitkit::test
