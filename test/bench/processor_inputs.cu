#include <logitkit/detail/listed_slots.cuh>

#include "processor_inputs.hpp"
#include "spread_tokens.cuh"

namespace logitkit::bench {
namespace {

__global__ void draw_biases(float* biases, std::int64_t count) {
  detail::for_each_index(count, [&](std::int64_t i) {
    constexpr unsigned seed = 300;
    curandStatePhilox4_32_10_t state;
    curand_init(seed, i, 0, &state);
    biases[i] = (4 * curand_uniform(&state)) - 2;
  });
}

// A `step` that has no factor in common with the length permutes the list.
__global__ void write_lists(std::int32_t* tokens, std::int64_t count, std::int64_t length, std::int64_t vocab,
                            std::int64_t step) {
  detail::for_each_index(count, [&](std::int64_t i) {
    tokens[i] = spread_token(i / length, i % length * step % length, length, vocab);
  });
}

__global__ void set_bits(token_lists allowed, std::int64_t count, std::int32_t* words, std::int64_t vocab) {
  detail::for_each_index(count, [&](std::int64_t i) {
    const auto token = static_cast<unsigned>(allowed.data[i]);
    atomicOr(words + (i / allowed.stride * mask_words(vocab)) + (token / 32),
             static_cast<std::int32_t>(1U << (token % 32)));
  });
}

}  // namespace

const float* random_biases(device_arrays& arrays, std::int64_t count) {
  auto* biases = arrays.uninitialised<float>(count);
  check(detail::launch_over(count, draw_biases, nullptr, biases, count));
  return biases;
}

token_lists spread_lists(device_arrays& arrays, std::int64_t rows, std::int32_t length, std::int64_t vocab,
                         bool sorted) {
  constexpr std::int64_t large_prime = 2654435761;
  const std::int64_t count = rows * length;
  auto* tokens = arrays.uninitialised<std::int32_t>(count);
  check(detail::launch_over(count, write_lists, nullptr, tokens, count, length, vocab,
                            sorted ? 1 : large_prime));
  return {tokens, arrays.filled(rows, length), length};
}

token_bitmask bitmask_of(device_arrays& arrays, const token_lists& allowed, std::int64_t rows,
                         std::int64_t vocab) {
  auto* words = arrays.uninitialised<std::int32_t>(rows * mask_words(vocab));
  check(cudaMemset(words, 0, rows * mask_words(vocab) * sizeof(*words)));
  const std::int64_t count = rows * allowed.stride;
  check(detail::launch_over(count, set_bits, nullptr, allowed, count, words, vocab));
  return {words, rows};
}

}  // namespace logitkit::bench
