if nccl_dep.found() and has_dtypes_for['examples']
  sharded_sample_exe = executable(
    'sharded_sample',
    'sharded_sample.cpp',
    dependencies: [logitkit_dep, nccl_dep, dependency('threads')],
    link_language: 'cpp',
  )
  if tests_option.allowed()
    test('sharded_sample', find_program('skip_without_gpu.sh'), args: sharded_sample_exe, timeout: 120)
  endif
endif
