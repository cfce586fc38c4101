// The definition of `sample_phase`, for nvcc. It takes a functor, and always runs the default policy.
#pragma once

#include <logitkit/detail/launch_job.cuh>
#include <logitkit/detail/nvtx_range.hpp>
#include <logitkit/detail/shards/shard_kernel.cuh>
#include <logitkit/detail/validate_shards.hpp>
#include <logitkit/shards.hpp>

namespace logitkit {
namespace detail {

/// In the first phase a rank reads its columns, and then the groups whose first token is among them.
constexpr held_tokens tokens_held(int vocab, int offset, int columns, bool is_first_phase) noexcept {
  const int end = offset + columns;
  const int first_owned = ceil_div(offset, group_tokens) * group_tokens;
  const int owned_from = first_owned < end ? first_owned : INT32_MAX / 2;
  return {std::min(offset, vocab - 1) / group_tokens * group_tokens, offset,
          is_first_phase ? offset : owned_from, end};
}

}  // namespace detail

template <logit_type T, class Options>
result sample_phase(int phase, logits_view<T> slice, const vocab_shard& shard, shard_rank rank,
                    const sampling_params& params, const random_source& random, const sample_outputs& outputs,
                    const Options& options, shard_exchange& next, cudaStream_t stream) noexcept {
  using namespace detail;
  const nvtx_range range("logitkit::sample_phase");
  const auto kernel = kernel_for<T>(options);
  using functor_t = decltype(kernel.functor);
  const workspace_view& workspace = kernel.launch.workspace;
  next = {};
  if (const result checked = validate(slice, shard, rank, params, random, outputs, workspace); !checked)
    return checked;
  if (const result checked = validate(kernel.launch); !checked) return checked;

  const row_job job = sampling_job(params, random, outputs, shard.vocab);
  const key_digits digits =
      key_digits::of(std::is_same_v<functor_t, identity> ? processed_bits(slice, params) : 32);
  const shard_schedule schedule(job, shard, rank.count, digits);
  if (phase < 0 || phase > schedule.exchanges())
    return result::invalid_argument("phase must count from 0 until there is nothing to exchange");
  if (slice.rows == 0) return {};

  const auto vocab = static_cast<int>(shard.vocab);
  const held_tokens held =
      tokens_held(vocab, static_cast<int>(shard.offset), static_cast<int>(slice.vocab), phase == 0);
  const shard_layout layout = shard_layout::of(slice.vocab, rank.count);
  part_shape shape{vocab, std::max(1, ceil_div(held.end - held.part, group_tokens)), layout.plane_length,
                   job.planes()};
  const int shared_bytes = shape.place_bias_index(job.indexed_biases(), sizeof(shard_memory<T>));
  auto* const records = static_cast<std::byte*>(workspace.data);
  auto* const sent = reinterpret_cast<u64*>(records + (slice.rows * layout.kept_bytes()));
  u64* const gathered = sent + (slice.rows * layout.message_words);
  const mailbox mail{schedule.layout(phase - 1), schedule.layout(phase), gathered, sent, rank};
  // A row without logits is flagged, so an empty slice gets an address.
  if (slice.vocab == 0) slice = {static_cast<const T*>(workspace.data), slice.rows};

  const result launched = launch_blocks<shard_kernel<T, functor_t>>(
      slice.rows, default_policy<T>::block_threads, shared_bytes,
      shard_arguments<T, functor_t>{arguments_for(slice, shape, kernel.functor, job), held, mail, shard.bound,
                                    digits, records, layout.kept_bytes()},
      kernel.launch.dependent, stream);
  if (launched && mail.sent.words != 0) next = {sent, gathered, slice.rows * mail.sent.words * sizeof(u64)};
  return launched;
}

}  // namespace logitkit
