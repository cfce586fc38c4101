// Batches whose offsets or row counts overflow a narrow index.
#include <catch2/catch_test_macros.hpp>

#include <algorithm>

#include "support/cuda.hpp"
#include "support/describe.hpp"
#include "support/generate_served.hpp"

namespace logitkit::test {
namespace {

struct batch_shape {
  std::int64_t rows;
  std::int64_t vocab;
  std::int64_t stride;
};

allocation allocate_or_skip(std::size_t bytes) {
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  throw_if_failed(cudaMemGetInfo(&free_bytes, &total_bytes), "cudaMemGetInfo");
  if (bytes > free_bytes / 10 * 9) SKIP("this needs " << bytes << " bytes of GPU memory");
  return allocate(backend::gpu, bytes);
}

// Room for two rows of several arrays, over 2^32 elements of bf16 apart. Only the rows themselves are
// touched.
class far_rows {
 public:
  /// Makes a call of two rows with each strided array moved here, and brings its dense values back.
  void run(const staged_batch& batch, const call& near) const {
    call args = near;
    move_to(0, args.data, args.stride, batch.subject().type.size);
    if (args.params.bias.data != nullptr) {
      mask_params& masks = args.params.masks;
      move_to(room, args.params.bias.data, args.params.bias.stride, sizeof(float));
      move_to(2 * room, masks.grammar.words, masks.grammar.stride, sizeof(std::int32_t));
      move_to(3 * room, masks.banned.data, masks.banned.stride, sizeof(std::int32_t));
    }
    // An output must not lie between the rows of an input.
    if (near.values.data != nullptr)
      move_to(pitch + (4 * room), args.values.data, args.values.stride, sizeof(float));
    batch.run_alone(args);
    if (near.values.data == nullptr) return;
    const std::size_t bytes = near.values.stride * sizeof(float);
    copy_rows(near.values.data, bytes, args.values.data, pitch, bytes);
  }

 private:
  static constexpr std::size_t room = 4096;
  static constexpr std::size_t pitch = (std::size_t{1} << 33U) + (8 * room);

  static void copy_rows(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch,
                        std::size_t bytes) {
    for (const std::size_t row : {0, 1}) {
      copy_bytes(backend::gpu, static_cast<std::byte*>(to) + (row * to_pitch),
                 static_cast<const std::byte*>(from) + (row * from_pitch), bytes);
    }
  }

  template <class T>
  void move_to(std::size_t offset, T*& data, std::int64_t& stride, std::size_t size) const {
    void* const first = memory_.get() + offset;
    copy_rows(first, pitch, data, stride * size, stride * size);
    data = static_cast<T*>(first);
    stride = static_cast<std::int64_t>(pitch / size);
  }

  allocation memory_ = allocate_or_skip((2 * pitch) + (5 * room));
};

// Every logit is 0 but for one peak a row. The rows are filled on the device: they are too many to upload.
void expect_own_peaks(const batch_shape& shape) {
  const std::size_t bytes = (((shape.rows - 1) * shape.stride) + shape.vocab) * sizeof(__half);
  const allocation memory = allocate_or_skip(bytes);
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

TEST_CASE("Every strided array can have its rows gigabytes apart", "[cases][far][gpu]") {
  require_gpu();
  constexpr std::int64_t vocab = 200;
  const sampler subject = sampler_for<__nv_bfloat16>(backend::gpu);
  dice random(1);
  input_form form;
  std::vector<logit_row> rows;
  for (int row = 0; row < 2; ++row) {
    rows.push_back(make_row("peaked", vocab, subject.type, random).logits);
    form.bias.push_back(make_row("flat", vocab, dtype_of<float>(), random).logits);
  }
  const far_rows far_apart;
  staged_batch batch(subject, rows, {}, form);
  input_arrays inputs(backend::gpu, default_guard_bytes);
  token_list words(2 * mask_words(vocab));
  std::ranges::generate(words, [&] { return static_cast<std::int32_t>(random.bits() | random.bits()); });
  const mask_params masks{.grammar = {inputs.add("the grammar", words), 2, mask_words(vocab)},
                          .banned = {inputs.add("the banned", token_list{1, 2, 3, 4, 5, 6, 7, 8}), 4, 4}};

  // Without processors the calls have kernels of their own.
  for (const bool has_processors : {false, true}) {
    for (const entry which : {entry::sample, entry::score, entry::softmax}) {
      query asked = everything_from(which);
      asked.options.as_values = true;
      asked.fields.erase(field::processed);
      if (!has_processors) asked.fields = {which == entry::softmax ? field::values : field::raw_logprob};
      const auto run = [&](bool is_far) {
        batch.load(like_requests(2, {}));
        const staged_query staged(batch, asked, {.tokens = {20, 21}});
        call args = staged.arguments();
        args.params.masks = has_processors ? masks : mask_params{};
        if (!has_processors) args.params.bias = {};
        if (is_far) {
          far_apart.run(batch, args);
        } else {
          batch.run_alone(args);
        }
        return staged.collect();
      };
      const report near = run(false);
      const report far = run(true);
      INFO(text(asked));
      CHECK(near.status == std::vector(2, row_status::ok));
      CHECK((far.status == near.status && far.tokens == near.tokens && far.words == near.words));
    }
  }
}

}  // namespace logitkit::test
