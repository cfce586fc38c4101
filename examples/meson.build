if has_dtypes_for['examples']
  with_library = {'dependencies': logitkit_dep, 'link_language': 'cpp'}
  quickstart_exe = executable('quickstart', 'quickstart.cpp', kwargs: with_library)
  score_exe = executable('score', 'score.cpp', kwargs: with_library)
  continuous_batching_exe = executable('continuous_batching', 'continuous_batching.cpp', kwargs: with_library)
  speculative_exe = executable('speculative', 'speculative.cpp', kwargs: with_library)
  beam_search_exe = executable('beam_search', 'beam_search.cpp', kwargs: with_library)
endif

# Each compiles kernels of its own.
custom_example_exes = []
foreach name : ['custom_dtype', 'custom_functor', 'custom_policy']
  custom_example_exes += executable(
    name,
    f'@name@.cu',
    cuda_args: test_gencode_args,
    dependencies: logitkit_headers_dep,
    link_language: 'cpp',
  )
endforeach

subdir('diagnostics')
if has_dtypes_for['examples/sample_npy']
  subdir('sample_npy')
endif
