// The kernel behind `sample`: a team of blocks for each row.
#pragma once

#include <logitkit/detail/block/row_top.cuh>
#include <logitkit/detail/block/token_chooser.cuh>
#include <logitkit/detail/thread/philox.cuh>
#include <logitkit/sample.hpp>

namespace logitkit::detail {

template <class T, class Functor>
struct sample_arguments {
  logits_view<T> logits;
  part_shape shape;
  sampling_params params;
  random_source random;
  sample_outputs outputs;
  Functor functor;
};

/// What a block knows of its row before the first logit arrives. It is in shared memory so that one thread can
/// work it out for all, and so that it takes no registers from the passes over the row.
template <class Part>
struct row_context {
  Part part;
  request asked;
  tempering by;
  bool is_valid;
  bool has_sums;
  double min_p_depth;

  __device__ row_context(const Part& unscaled, const request& of_row)
      : part(unscaled),
        asked(of_row),
        by(tempering::of(asked.is_greedy() ? 1.0F : asked.temperature)),
        is_valid(asked.is_valid()),
        has_sums(asked.needs_row_mass() && part.is_fine()),
        min_p_depth(asked.has_min_p() ? asked.min_p_depth() : 0) {
    part.reader().set_scale(asked.scale);
  }
};

template <class Policy, class T, class Functor>
__global__ void __launch_bounds__(Policy::block_threads, 1024 / Policy::block_threads)
    sample_kernel(const __grid_constant__ sample_arguments<T, Functor> call) {
  using part_t = row_part<Policy, T, Functor>;
  __shared__ cub::Uninitialized<row_context<part_t>> context_storage;
  __shared__ u64 bits[draws_per_token];

  const auto row = static_cast<int>(blockIdx.x);
  part_t first_pass(call.logits, call.shape, row, call.functor);
  const auto first_tile = first_pass.fetch_first_tile();
  team::open();
  if (thread_id() == warp_threads) {
    context_storage.Alias() = {first_pass, request::of(call.params, row, first_pass.vocab())};
  } else if (const int draw = thread_id() - (2 * warp_threads); draw >= 0 && draw < draws_per_token) {
    bits[draw] = random_bits(call.random, row, draw);
  }
  __syncthreads();
  team::join();
  const row_context<part_t>& context = context_storage.Alias();
  const request& asked = context.asked;

  first_pass.reader().set_scale(asked.scale);
  const auto own_peak = first_pass.summarise(first_tile, context.has_sums, context.by);
  const row_top top = row_top::of<part_t>(own_peak);
  const row_status status = context.is_valid ? top.status() : row_status::bad_parameter;

  // Every block has read the random state by now.
  if (is_leader() && thread_id() == 0) {
    call.outputs.status[row] = status;
    if (call.random.advance && call.random.states != nullptr) {
      atomicAdd(reinterpret_cast<unsigned long long*>(&call.random.states[row].position), 1);  // Needs no reply.
    }
  }

  int token = chosen_elsewhere;
  if (status != row_status::ok) {
    if (is_leader()) token = 0;
  } else if (asked.is_greedy()) {
    if (team::rank() == top.block) token = top.token(context.part, own_peak);
  } else {
    const rank_t min_p_cutoff = asked.has_min_p() ? cutoff_at_depth(top.key, context.min_p_depth) : keep_all;
    token = token_chooser<part_t>(context.part, asked, {top.key, context.by}, context.has_sums, min_p_cutoff, bits).choose();
  }
  if (thread_id() == 0 && token != chosen_elsewhere) call.outputs.tokens[row] = token;
}

}  // namespace logitkit::detail
