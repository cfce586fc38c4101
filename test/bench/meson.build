bench_exe = executable(
  'bench',
  'floor.cu',
  'jobs.cpp',
  'main.cpp',
  'workloads.cu',
  include_directories: '..',
  cuda_args: gencode_args,
  dependencies: [logitkit_dep, cli11_dep],
  link_language: 'cpp',
)
