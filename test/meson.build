# Kernels compiled from the headers. Each group needs its own flags, and so its own target.
builds = []
foreach name, build : {
  'custom': {
    'sources': ['builds/drafts_and_beams.cu', 'builds/functors.cu', 'builds/policies.cu'],
    'args': test_gencode_args,
  },
  'fast_math': {'sources': ['builds/fast_math.cu'], 'args': test_gencode_args + ['--use_fast_math']},
  'without_clusters': {
    'sources': ['builds/without_clusters.cu'],
    'args': ['-gencode=arch=compute_80,code=[compute_80,sm_90]'],
  },
}
  builds += static_library(name, build['sources'], cuda_args: build['args'], dependencies: logitkit_headers_dep)
endforeach

# The support that needs none of those kernels.
support_lib = static_library(
  'support',
  'support/backend.cpp',
  'support/describe.cpp',
  'support/dtype.cpp',
  'support/expected_row.cpp',
  'support/failure_log.cpp',
  'support/generate_forms.cpp',
  'support/generate_layouts.cpp',
  'support/generate_requests.cpp',
  'support/generate_rows.cpp',
  'support/generate_served.cpp',
  'support/judge.cpp',
  'support/memory.cpp',
  'support/placed_requests.cpp',
  'support/probe.cpp',
  'support/query.cpp',
  'support/routes.cpp',
  'support/served_request.cpp',
  'support/staged_batch.cpp',
  'support/staged_slots.cpp',
  'support/staged_step.cpp',
  'support/step_routes.cpp',
  dependencies: [logitkit_headers_dep, catch2_dep],
)
support_dep = declare_dependency(
  link_with: support_lib,
  include_directories: '.',
  dependencies: [logitkit_dep, catch2_dep, dependency('threads')],
)

tests_exe = executable(
  'tests',
  'support/aimed_step_trials.cpp',
  'support/beam_loop.cpp',
  'support/bounds.cpp',
  'support/chain_examiner.cpp',
  'support/decoders.cpp',
  'support/draft_judge.cpp',
  'support/examiner.cpp',
  'support/expect.cpp',
  'support/frequencies.cpp',
  'support/generate_chains.cpp',
  'support/known_outputs.cpp',
  'support/random_step_trial.cpp',
  'support/random_trial.cpp',
  'support/row_examiner.cpp',
  'support/run_trials.cpp',
  'support/samplers.cpp',
  'support/serving_loop.cpp',
  'support/staged_beams.cpp',
  'support/staged_chains.cpp',
  'support/step_examiner.cpp',
  'support/step_trial.cpp',
  'addressing_test.cpp',
  'beams_property_test.cpp',
  'beams_test.cpp',
  'beams_transformers_test.cpp',
  'chi_square_test.cpp',
  'differential_test.cpp',
  'drafts_and_beams_errors_test.cpp',
  'errors_test.cpp',
  'examiner_test.cpp',
  'flagged_rows_test.cpp',
  'invariance_test.cpp',
  'judge_test.cpp',
  'known_answers_test.cpp',
  'known_distributions_test.cpp',
  'known_processors_test.cpp',
  'known_stats_test.cpp',
  'large_batch_test.cpp',
  'logarithm_test.cpp',
  'long_rows_test.cpp',
  'paths_test.cpp',
  'property_test.cpp',
  'random_test.cpp',
  'reference_test.cpp',
  'sanitize_test.cpp',
  'sequences_test.cpp',
  'short_rows_test.cpp',
  'simulation_test.cpp',
  'step_chi_square_test.cpp',
  'step_errors_test.cpp',
  'step_examiner_test.cpp',
  'step_property_test.cpp',
  'step_sanitize_test.cpp',
  'step_streams_test.cpp',
  'streams_test.cpp',
  'threads_decoding_test.cpp',
  'threads_test.cpp',
  'verify_chi_square_test.cpp',
  'verify_decoding_test.cpp',
  'verify_property_test.cpp',
  'verify_test.cpp',
  link_with: builds,
  dependencies: [support_dep, logitkit_diagnostics_dep],
)

# Catch2's exit code cannot tell skips from failures; TAP can.
test('tests', tests_exe, protocol: 'tap', args: ['-r', 'tap', '--allow-running-no-tests'], timeout: 600)
# Again in a process of its own, where the threads are the first to use each kernel.
test('threads', tests_exe, protocol: 'tap', args: ['-r', 'tap', '--allow-running-no-tests', '[threads]'])

subdir('shards')
