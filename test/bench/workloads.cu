#include <curand_kernel.h>
#include <cub/block/block_reduce.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cuda/cmath>
#include <cuda/functional>

#include <algorithm>
#include <bit>

#include "spread_tokens.cuh"
#include "workloads.hpp"

namespace logitkit::bench {
namespace {

constexpr unsigned threads = 256;
constexpr std::int64_t chunk_logits = std::int64_t{1} << 26U;

// Rows are made a chunk at a time, which bounds the memory that sorting needs.
struct chunk {
  std::int64_t first_row;
  std::int64_t count;
  std::int64_t vocab;
  float scale;

  [[nodiscard]] unsigned blocks() const { return cuda::ceil_div(static_cast<unsigned>(count), threads); }
};

enum class use : std::uint8_t { order, noise, exponent };

__device__ curandStatePhilox4_32_10_t generator(use purpose, std::int64_t index) {
  curandStatePhilox4_32_10_t state;
  curand_init(static_cast<unsigned>(purpose), index, 0, &state);
  return state;
}

__device__ float normal(use purpose, const chunk& part, std::int64_t i) {
  auto state = generator(purpose, (part.first_row * part.vocab) + i);
  return curand_normal(&state);
}

__device__ std::int64_t thread_index() { return (std::int64_t{blockIdx.x} * blockDim.x) + threadIdx.x; }

// Sorting by these keys puts each row's tokens in the order of log(id + 1) + 2 x normal noise.
__global__ void make_order_keys(chunk part, std::uint64_t* keys, std::int32_t* tokens) {
  const std::int64_t i = thread_index();
  if (i >= part.count) return;
  const auto token = static_cast<std::int32_t>(i % part.vocab);
  constexpr float keep_positive = 32;
  const float score = logf(static_cast<float>(token + 1)) + (2 * normal(use::order, part, i)) + keep_positive;
  keys[i] = static_cast<std::uint64_t>(i / part.vocab) << 32U | __float_as_uint(score);
  tokens[i] = token;
}

__device__ float zipf_logit(const chunk& part, std::int64_t i, std::int64_t rank) {
  auto of_row = generator(use::exponent, part.first_row + (i / part.vocab));
  const float exponent = 1.1F + (1.4F * curand_uniform(&of_row));
  return 20 - (exponent * logf(static_cast<float>(rank + 1)));
}

template <class T>
__global__ void write_peaked(chunk part, const std::int32_t* tokens_by_rank, T* logits) {
  const std::int64_t i = thread_index();
  if (i >= part.count) return;
  const std::int64_t rank = i % part.vocab;
  const float noise = 0.3F * normal(use::noise, part, i);
  logits[i - rank + tokens_by_rank[i]] = T((zipf_logit(part, i, rank) + noise) / part.scale);
}

__device__ bool is_one_of_ten(std::int64_t row, std::int64_t token, std::int64_t vocab) {
  constexpr std::int64_t count = 10;
  const std::int64_t share = (((token + 1) * count) - 1) / vocab;
  return token == spread_token(row, share, count, vocab);
}

struct recorded_rows {
  const float* values;
  std::int64_t count;
};

// For the shapes that need no sorting.
__device__ float logit_at(row_shape shape, const chunk& part, std::int64_t i, recorded_rows recorded) {
  const std::int64_t token = i % part.vocab;
  switch (shape) {
    case row_shape::descending:
      return zipf_logit(part, i, token);
    case row_shape::ascending:
      return zipf_logit(part, i, part.vocab - 1 - token);
    case row_shape::ten_finite:
      return is_one_of_ten(part.first_row + (i / part.vocab), token, part.vocab) ? normal(use::noise, part, i)
                                                                                 : -INFINITY;
    case row_shape::real:
      return recorded.values[((part.first_row * part.vocab) + i) % recorded.count];
    default:
      return (shape == row_shape::flat ? 1.0F : 0.0F) * normal(use::noise, part, i);
  }
}

template <class T>
__global__ void write_in_order(row_shape shape, chunk part, recorded_rows recorded, T* logits) {
  if (const std::int64_t i = thread_index(); i < part.count)
    logits[i] = T(logit_at(shape, part, i, recorded) / part.scale);
}

// A block for each row.
template <class T>
__global__ void write_probabilities(logits_view<T> logits, float scale, T* probabilities) {
  const std::int64_t first = blockIdx.x * logits.vocab;
  const auto logit = [&](std::int64_t token) { return dtype_traits<T>::widen(logits.data[first + token]); };
  float own_top = -INFINITY;
  for (std::int64_t token = threadIdx.x; token < logits.vocab; token += threads)
    own_top = fmaxf(own_top, logit(token));
  own_top = cub::BlockReduce<float, threads>().Reduce(own_top, cuda::maximum<>{});
  __shared__ float top;
  if (threadIdx.x == 0) top = own_top;
  __syncthreads();
  for (std::int64_t token = threadIdx.x; token < logits.vocab; token += threads)
    probabilities[first + token] = T(expf((logit(token) - top) * scale) / scale);
}

template <class T>
void fill_peaked(const chunk& part, T* logits) {
  const device_buffer<std::uint64_t> keys(2 * part.count);
  const device_buffer<std::int32_t> tokens(2 * part.count);
  cub::DoubleBuffer<std::uint64_t> key_buffers(keys.data(), keys.data() + part.count);
  cub::DoubleBuffer<std::int32_t> token_buffers(tokens.data(), tokens.data() + part.count);
  make_order_keys<<<part.blocks(), threads>>>(part, keys.data(), tokens.data());
  const int bits = 32 + static_cast<int>(std::bit_width(static_cast<std::uint64_t>(part.count / part.vocab)));
  std::size_t bytes = 0;
  check(cub::DeviceRadixSort::SortPairs(nullptr, bytes, key_buffers, token_buffers, part.count, 0, bits));
  const device_buffer<std::byte> scratch(bytes);
  check(cub::DeviceRadixSort::SortPairs(scratch.data(), bytes, key_buffers, token_buffers, part.count, 0,
                                        bits));
  write_peaked<<<part.blocks(), threads>>>(part, token_buffers.Current(), logits);
}

template <class T>
void fill(row_shape shape, std::int64_t rows, std::int64_t vocab, float scale, recorded_rows recorded,
          T* logits) {
  const std::int64_t chunk_rows = chunk_logits / vocab;
  for (std::int64_t row = 0; row < rows; row += chunk_rows) {
    const chunk part{row, std::min(chunk_rows, rows - row) * vocab, vocab, scale};
    if (shape == row_shape::peaked) {
      fill_peaked(part, logits + (row * vocab));
    } else {
      write_in_order<<<part.blocks(), threads>>>(shape, part, recorded, logits + (row * vocab));
    }
    check(cudaGetLastError());
  }
  check(cudaDeviceSynchronize());
}

}  // namespace

row_pool::row_pool(const input& source, std::int64_t rows, std::span<const float> recorded)
    : source_(source), all_(stored().empty_view) {
  const device_buffer<float> uploaded(shape() == row_shape::real ? recorded : std::span<const float>{});
  void* logits = reallocate(rows);
  std::visit(
      [&]<class T>(logits_view<T> /*dtype*/) {
        fill(shape(), rows, source.vocab, stored().scale, {uploaded.data(), std::ssize(recorded)},
             static_cast<T*>(logits));
      },
      all_);
}

void* row_pool::reallocate(std::int64_t rows) {
  const std::size_t skipped = source_.row_offset * stored().element_bytes();
  memory_ = allocate(skipped + source_.bytes(rows));
  void* start = static_cast<std::byte*>(memory_.get()) + skipped;
  std::visit([&]<class T>(logits_view<T>& view) { view = {static_cast<T*>(start), rows, source_.vocab}; },
             all_);
  return start;
}

row_pool row_pool::first(std::int64_t rows) const {
  row_pool smaller = *this;
  smaller.all_ = batch(rows, 0);
  return smaller;
}

row_pool row_pool::as_probabilities() const {
  row_pool converted = *this;
  void* probabilities = converted.reallocate(rows());
  std::visit(
      [&]<class T>(logits_view<T> view) {
        write_probabilities<<<static_cast<unsigned>(view.rows), threads>>>(view, stored().scale,
                                                                           static_cast<T*>(probabilities));
      },
      all_);
  check(cudaGetLastError());
  return converted;
}

any_logits row_pool::batch(std::int64_t rows, int call) const {
  return std::visit(
      [&](auto view) -> any_logits {
        return logits_view{view.data + (call % (view.rows / rows) * rows * view.vocab), rows, view.vocab};
      },
      all_);
}

}  // namespace logitkit::bench
