#include "support/samplers.hpp"

#include <mutex>
#include <stdexcept>
#include <utility>

#include "builds/builds.hpp"
#include "support/graph.hpp"

namespace logitkit::test {
namespace {

template <logit_type T>
sampler other_build(const char* what, result (*launch)(const call&)) {
  const dtype& type = dtype_of<T>();
  return {std::string(type.name) + " " + what, backend::gpu, type, launch};
}

template <logit_type T, class Functor>
sampler with_functor(backend where, const char* what, result (*on_gpu)(const call&)) {
  sampler made = other_build<T>(what, on_gpu);
  made.where = where;
  made.functor = Functor{};
  made.depends_on_slot = std::same_as<Functor, bias_by_place>;
  if (where == backend::reference) made.launch = call_reference<T, Functor>;
  return made;
}

}  // namespace

std::vector<sampler> retuned_samplers() {
  return {other_build<__nv_bfloat16>("narrow blocks", call_bf16_in_narrow_blocks),
          other_build<float>("wide blocks", call_fp32_in_wide_blocks),
          other_build<__nv_bfloat16>("without clusters", call_bf16_without_clusters)};
}

sampler retuned(std::string_view name) {
  for (const sampler& each : retuned_samplers()) {
    if (each.name == name) return each;
  }
  throw std::logic_error("no build is called " + std::string(name));
}

sampler fast_math_sampler() { return other_build<float>("fast math", call_fp32_with_fast_math); }

sampler through_graphs(const sampler& eager) {
  sampler made = eager;
  made.name += " in a graph";
  made.launch = [launch = eager.launch](call args) {
    std::unique_lock capturing(capture_gate());
    const captured_graph graph([&](cudaStream_t stream) {
      args.stream = stream;
      throw_if_failed(launch(args), "the captured call");
    });
    capturing.unlock();
    graph.replay();
    return result::from_cuda(cudaStreamSynchronize(graph.stream()));
  };
  return made;
}

std::vector<sampler> all_samplers(backend where) {
  std::vector<sampler> all{
      sampler_for<float>(where),
      sampler_for<__half>(where),
      sampler_for<__nv_bfloat16>(where),
      sampler_for<__nv_fp8_e4m3>(where),
      sampler_for<__nv_fp8_e5m2>(where),
      with_functor<std::int8_t, soft_cap>(where, "soft cap", call_int8_with_soft_cap),
      with_functor<__half, bias_by_place>(where, "bias by place", call_fp16_with_bias_by_place)};
  if (where == backend::gpu) {
    for (sampler& each : retuned_samplers()) all.push_back(std::move(each));
    all.push_back(fast_math_sampler());
  }
  return all;
}

std::vector<sampler> plain_samplers(backend where, const logit_row& values) {
  std::vector<sampler> plain = all_samplers(where);
  std::erase_if(plain, [&](const sampler& each) { return each.functor || !each.type.holds(values); });
  return plain;
}

std::vector<launch_options> launch_shapes(backend where) {
  if (where == backend::reference) return {launch_options{}};
  return {{0, 0}, {1, 64}, {3, 1024}, {16, 0}, {1, 0}, {2, 0}, {4, 64}, {8, 0}};
}

}  // namespace logitkit::test
