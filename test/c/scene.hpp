// Inputs, state and outputs that a C call and a C++ call can both be given, in memory that the host can read.
#pragma once

#include <logitkit/logitkit.h>
#include <logitkit/admission.hpp>
#include <logitkit/sample.hpp>

#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "sized.hpp"
#include "support/cuda.hpp"
#include "support/memory.hpp"

namespace logitkit::test {

#ifdef LOGITKIT_TEST_ON_REFERENCE
inline constexpr backend where = backend::reference;
#else
inline constexpr backend where = backend::gpu;
#endif

inline void require_ok(logitkit_result outcome) {
  INFO(outcome.message);
  REQUIRE(outcome.code == LOGITKIT_OK);
}

inline void require_ok(result outcome) { require_ok(logitkit_result{outcome.code(), outcome.message()}); }

template <class To, class From>
To* as(From* pointer) {
  return reinterpret_cast<To*>(pointer);
}

/// Every array is cut from one block, so a copy of the block holds all that a call could have changed.
class arena {
 public:
  using contents = std::vector<std::byte>;

  template <class T>
  T* array(std::int64_t count) {
    std::byte* const first = block_.get() + used_;
    used_ += ((count * sizeof(T)) + 15) / 16 * 16;
    REQUIRE(used_ <= capacity);
    std::fill(first, block_.get() + used_, std::byte{});
    return as<T>(first);
  }

  template <class T>
  T* of(std::initializer_list<T> values) {
    return std::copy_backward(values.begin(), values.end(), array<T>(values.size()) + values.size());
  }

  /// What the block holds after the call. It is then put back as it was.
  contents after(const std::function<void()>& call) {
    const contents before = now();
    call();
    contents changed = now();
    std::copy(before.begin(), before.end(), block_.get());
    return changed;
  }

  contents now() {
    wait_for(where);
    return {block_.get(), block_.get() + used_};
  }

 private:
  static constexpr std::size_t capacity = 1 << 20;

  static allocation new_block() {
    if (where == backend::reference) return allocate(where, capacity);
    require_gpu();
    void* mapped = nullptr;
    throw_if_failed(cudaHostAlloc(&mapped, capacity, cudaHostAllocMapped), "cudaHostAlloc");
    return {static_cast<std::byte*>(mapped), [](std::byte* block) { cudaFreeHost(block); }};
  }

  allocation block_ = new_block();
  std::size_t used_ = 0;
};

struct scene {
  static constexpr int rows = 4;
  static constexpr int vocab = 40;
  static constexpr int stride = 43;
  static constexpr int max_length = 12;
  static constexpr int top_n = 3;

  arena memory;
  float* values = wavy<float>(rows * stride);
  random_state* states = memory.of<random_state>({{1}, {2}, {3}, {4}});
  std::int32_t* tokens = memory.array<std::int32_t>(rows);
  row_status* status = memory.array<row_status>(rows);

  logits_view<float> logits{values, rows, vocab, stride};
  logitkit_logits c_logits{sizeof c_logits, values, LOGITKIT_F32, rows, vocab, stride, false, false, nullptr};

  sequences_view sequences{.slots = rows,
                           .vocab = vocab,
                           .max_length = max_length,
                           .states = memory.array<sequence_state>(rows),
                           .tokens = memory.array<std::int32_t>(std::int64_t{rows} * max_length),
                           .logprobs = memory.array<float>(std::int64_t{rows} * max_length),
                           .counts = memory.array<std::uint32_t>(rows * count_words(vocab, max_length)),
                           .host_finish = memory.array<finish_reason>(rows)};
  logitkit_sequences c_sequences{sizeof c_sequences,
                                 rows,
                                 vocab,
                                 max_length,
                                 LOGITKIT_STAGE_RAW,
                                 false,
                                 as<logitkit_sequence_state>(sequences.states),
                                 sequences.tokens,
                                 sequences.logprobs,
                                 sequences.counts,
                                 as<std::uint8_t>(sequences.host_finish)};

  sampling_params params{.sequences = sequences};
  logitkit_params c_params = sized<logitkit_params>();
  random_source random{states};
  logitkit_random c_random{sizeof c_random, as<logitkit_random_state>(states), false, 0};

  scene() {
    c_params.sequences = &c_sequences;
    require_ok(load(sequences, rows, {.tokens = {memory.of({1, 2, 3, 1, 2, 2, 1}), 7}, .prompt_length = 3},
                    nullptr));
  }

  /// In steps of a half, so that there are ties.
  template <class T>
  T* wavy(int count) {
    T* const first = memory.array<T>(count);
    for (int i = 0; i < count; ++i) first[i] = T(std::round(4 * std::sin(static_cast<float>(i * i))) / 2);
    return first;
  }

  /// Requires that the two change the same bytes in the same way, and returns the outcome.
  arena::contents agreed(const std::function<logitkit_result()>& in_c,
                         const std::function<result()>& in_cpp) {
    const arena::contents from_c = memory.after([&] { require_ok(in_c()); });
    arena::contents from_cpp = memory.after([&] { require_ok(in_cpp()); });
    REQUIRE(bool{from_c == from_cpp});
    REQUIRE(bool{from_c != memory.now()});
    return from_cpp;
  }
};

}  // namespace logitkit::test
