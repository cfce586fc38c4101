// The definitions of `beam_step` and `best_beams`, for nvcc.
#pragma once

#include <logitkit/admission.cuh>
#include <logitkit/beams.hpp>
#include <logitkit/detail/beams/best_kernel.cuh>
#include <logitkit/detail/beams/merge_kernel.cuh>
#include <logitkit/detail/launch_job.cuh>
#include <logitkit/detail/validate_beams.hpp>

namespace logitkit {

template <logit_type T, class Options>
result beam_step(logits_view<T> logits, const sampling_params& params, const beam_params& search,
                 const beams_view& beams, const beam_outputs& outputs, const Options& options,
                 cudaStream_t stream) noexcept {
  using namespace detail;
  const nvtx_range range("logitkit::beam_step");
  auto kernel = kernel_for<T>(options);
  if (const result checked = validate(logits, params, search, beams, outputs); !checked) return checked;
  if (const result checked = validate(kernel.launch); !checked || logits.rows == 0) return checked;

  workspace_view& workspace = kernel.launch.workspace;
  const std::size_t needed = beam_workspace_bytes(logits.rows, logits.vocab, params);
  if (workspace.data == nullptr || workspace.bytes < needed)
    return result::invalid_argument("options.workspace needs beam_workspace_bytes(rows, vocab, params)");
  void* const candidates = workspace.data;
  workspace.bytes = workspace_bytes(logits.rows, logits.vocab);
  workspace.data = static_cast<std::byte*>(candidates) + (needed - workspace.bytes);

  const row_job job = row_job{
      .params = params,
      .beams = {
          beams, candidates, static_cast<int>(beam_candidates(params)),
          workspace.data}}.completed(logits.vocab);
  if (const result rows = launch<kernel_kind::beams>(logits, job, kernel, stream); !rows) return rows;
  return launch_blocks<merge_kernel<beam_merger>>(
      logits.rows + (logits.rows / params.batch.rows_per_request), beam_merger::threads,
      sizeof(beam_merger::storage), merge_arguments{search, outputs, static_cast<int>(logits.vocab), job},
      within_call(kernel.launch.dependent), stream);
}

template <class>
result best_beams(const sequences_view& sequences, const beams_view& beams, const beam_params& search,
                  const slot_list& slots, const best_beam_outputs& outputs, cudaStream_t stream) noexcept {
  using namespace detail;
  const nvtx_range range("logitkit::best_beams");
  if (const result checked = validate(sequences, beams, search, slots, outputs); !checked || slots.count == 0)
    return checked;
  return launch_plain(best_kernel<beam_ranking>, static_cast<unsigned>(slots.count), beam_ranking::threads,
                      stream, sequences, beams, search, slots, outputs);
}

}  // namespace logitkit
