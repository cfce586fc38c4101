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

/// The slow scalar work of a row. Two warps do it while the first logits are on their way.
struct row_constants {
  u64 bits[draws_per_token];
  double min_p_depth;

  __device__ void prepare(const random_source& random, const request& asked, int row) {
    if (warp_id() == 1 && lane_id() < draws_per_token && !asked.is_greedy()) {
      bits[lane_id()] = random_bits(random, row, lane_id());
    }
    if (thread_id() == 2 * warp_threads && asked.has_min_p()) min_p_depth = asked.min_p_depth();
  }
};

template <class Policy, class T, class Functor>
__global__ void __launch_bounds__(Policy::block_threads, 1024 / Policy::block_threads)
    sample_kernel(const __grid_constant__ sample_arguments<T, Functor> call) {
  using part_t = row_part<Policy, T, Functor>;
  __shared__ row_constants constants;

  team::open();
  const int row = team::index();
  const request asked = request::of(call.params, row, static_cast<int>(call.logits.vocab));
  const part_t part(call.logits, call.shape, row, asked.scale, call.functor);
  const auto first_tile = part.fetch_first_tile();
  team::join();
  constants.prepare(call.random, asked, row);

  const tempering by = tempering::of(asked.is_greedy() ? 1.0F : asked.temperature);
  const bool has_sums = asked.needs_row_mass() && part.is_fine();
  const auto own_peak = part.summarise(first_tile, has_sums, by);
  const row_top top = row_top::of<part_t>(own_peak);
  const row_status status = asked.is_valid() ? top.status() : row_status::bad_parameter;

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
    if (team::rank() == top.block) token = top.token(part, own_peak);
  } else {
    const rank_t min_p_cutoff = asked.has_min_p() ? cutoff_at_depth(top.key, constants.min_p_depth) : keep_all;
    token = token_chooser<part_t>(part, asked, {top.key, by}, has_sums, min_p_cutoff, constants.bits).choose();
  }
  if (thread_id() == 0 && token != chosen_elsewhere) call.outputs.tokens[row] = token;
}

}  // namespace logitkit::detail
