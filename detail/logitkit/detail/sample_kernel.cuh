// The kernel behind `sample`: a team of blocks for each row.
#pragma once

#include <logitkit/detail/block/row_top.cuh>
#include <logitkit/detail/block/token_chooser.cuh>
#include <logitkit/detail/thread/philox.cuh>
#include <logitkit/sample.hpp>

namespace logitkit::detail {

/// Leaves each thread 128 registers. More threads with fewer would spill, and spills miss the cache under
/// load.
template <class Policy>
inline constexpr int blocks_per_sm = Policy::block_threads >= 512 ? 1 : 512 / Policy::block_threads;

template <class T, class Functor>
struct sample_arguments {
  logits_view<T> logits;
  part_shape shape;
  sampling_params params;
  random_source random;
  sample_outputs outputs;
  Functor functor;
};

/// A row's request, worked out by one thread for all while the first logits are on their way.
struct prepared_request {
  request asked;
  tempering by;
  bool is_valid;
  bool needs_row_mass;
  double min_p_depth;

  LOGITKIT_DEVICE static prepared_request of(request asked, int vocab) {
    if (asked.top_k >= vocab) asked.top_k = 0;
    return {asked, tempering::of(asked.is_greedy() ? 1.0F : asked.temperature), asked.is_valid(),
            asked.needs_row_mass(), asked.has_min_p() ? asked.min_p_depth() : 0};
  }
};

template <class Policy>
struct alignas(16) sample_memory {
  prepared_request prepared;
  block_memory<Policy> block;
};

template <class Policy, class T, class Functor>
__global__ void __launch_bounds__(Policy::block_threads, blocks_per_sm<Policy>)
    sample_kernel(const __grid_constant__ sample_arguments<T, Functor> call) {
  using part_t = row_part<Policy, T, Functor>;
  const auto row = static_cast<int>(blockIdx.x);
  auto* memory = static_cast<sample_memory<Policy>*>(dynamic_shared());
  part_t part(memory->block, reinterpret_cast<float*>(memory + 1), call.logits, call.shape, row,
              call.functor);

  const bool prepares = thread_id() == warp_threads;
  request loading{};
  if (prepares) loading = request::of(call.params, row);
  const auto first_tile = part.fetch_first_tile();
  part.team().join();
  memory->block.initialise();
  if (prepares) memory->prepared = prepared_request::of(loading, part.vocab());
  if (part.team().warp() == 2 && lane_id() < draws_per_token)
    memory->block.bits[lane_id()] = random_bits(call.random, row, lane_id());
  __syncthreads();

  const prepared_request& prepared = memory->prepared;
  part.reader().set_scale(prepared.asked.scale);
  part.summarise(first_tile, prepared.needs_row_mass && part.has_summaries(), prepared.by);
  const row_top top = row_top::of(part);
  const row_status status = prepared.is_valid ? top.status() : row_status::bad_parameter;

  // Every block has read the random state by now.
  if (part.team().is_leader() && thread_id() == part_t::threads - 1) {
    call.outputs.status[row] = status;
    if (status != row_status::ok) call.outputs.tokens[row] = 0;
    if (call.random.advance && call.random.states != nullptr) {
      atomicAdd(reinterpret_cast<unsigned long long*>(&call.random.states[row].position),
                1);  // Needs no reply.
    }
  }
  if (status != row_status::ok) return;

  if (prepared.asked.is_greedy()) {
    if (part.team().rank() != top.block) return;
    if (const int token = top.token(part); thread_id() == 0) call.outputs.tokens[row] = token;
    return;
  }
  const rank_t min_p_cutoff =
      prepared.asked.has_min_p() ? cutoff_at_depth(top.key, prepared.min_p_depth) : keep_all;
  const int token =
      token_chooser<part_t>(part, prepared.asked, {top.key, prepared.by}, min_p_cutoff).choose();
  if (token >= 0) call.outputs.tokens[row] = token;
}

}  // namespace logitkit::detail
