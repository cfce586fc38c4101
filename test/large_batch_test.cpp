// Batches whose offsets or row counts overflow a narrow index.
#include <catch2/catch_test_macros.hpp>

#include <algorithm>

#include "support/cuda.hpp"
#include "support/describe.hpp"

namespace logitkit::test {
namespace {

struct batch_shape {
  std::int64_t rows;
  std::int64_t vocab;
  std::int64_t stride;
};

// Every logit is 0 but for one peak a row. The rows are filled on the device: they are too many to upload.
void expect_own_peaks(const batch_shape& shape) {
  const std::size_t bytes = (((shape.rows - 1) * shape.stride) + shape.vocab) * sizeof(__half);
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  throw_if_failed(cudaMemGetInfo(&free_bytes, &total_bytes), "cudaMemGetInfo");
  if (bytes > free_bytes / 10 * 9) SKIP("this needs " << bytes << " bytes of GPU memory");

  const allocation memory = allocate(backend::gpu, bytes);
  auto* const logits = reinterpret_cast<__half*>(memory.get());
  throw_if_failed(cudaMemset(logits, 0, bytes), "cudaMemset");
  // Row r peaks at token 1 + r % period. An odd period shows an index that was cut to a power of two.
  constexpr std::int64_t period = 7;
  const std::vector<__half> peaks(shape.rows, __half(64.0F));
  for (std::int64_t phase = 0; phase < std::min(period, shape.rows); ++phase) {
    const std::int64_t count = (shape.rows - phase + period - 1) / period;
    const std::size_t pitch = (count > 1 ? period * shape.stride : 1) * sizeof(__half);
    throw_if_failed(cudaMemcpy2D(logits + (phase * shape.stride) + 1 + phase, pitch, peaks.data(),
                                 sizeof(__half), sizeof(__half), count, cudaMemcpyHostToDevice),
                    "cudaMemcpy2D");
  }

  // A batch of one logit a row lends the other arrays.
  staged_batch batch(sampler_for<__half>(backend::gpu), {{0}},
                     {.repeats = static_cast<std::size_t>(shape.rows)});
  const std::vector<row_params> modes{{.temperature = 0}, {.min_p = 0.1F}, {.top_p = 0.9F}};
  std::vector<request> requests = like_requests(batch.rows(), {});
  for (std::size_t row = 0; row < requests.size(); ++row) requests[row].params = modes[row % modes.size()];

  for (const int blocks_per_row : {0, 2}) {
    batch.load(requests);
    call args = batch.arguments({.launch = {.blocks_per_row = blocks_per_row}});
    args.data = logits;
    args.vocab = shape.vocab;
    args.stride = shape.stride;
    batch.enqueue(args);
    const outcome got = batch.collect();

    std::int64_t right = 0;
    while (right < shape.rows && got.tokens[right] == 1 + (right % period) &&
           got.status[right] == row_status::ok) {
      ++right;
    }
    INFO(text(args.options, "; the first wrong row gave ", right < shape.rows ? got.tokens[right] : 0));
    CHECK(right == shape.rows);
  }
}

}  // namespace

TEST_CASE("Rows more than 2^30 elements apart each give their own peak", "[cases][gpu]") {
  require_gpu();
  expect_own_peaks({.rows = 3, .vocab = 8, .stride = (std::int64_t{1} << 30U) + 8});
}

TEST_CASE("Rows beyond 2^32 logits each give their own peak", "[cases][gpu]") {
  require_gpu();
  expect_own_peaks({.rows = 32'769, .vocab = 131'072, .stride = 131'072});
}

TEST_CASE("A hundred thousand rows each give their own peak", "[cases][gpu]") {
  require_gpu();
  expect_own_peaks({.rows = 100'000, .vocab = 8, .stride = 8});
}

}  // namespace logitkit::test
