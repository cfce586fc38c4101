# Apart from the sampler, whose kernels take minutes to compile.
diagnostics_system_deps = [dependency('dl'), dependency('threads')]

logitkit_diagnostics_lib = static_library(
  'logitkit-diagnostics',
  'compare.cpp',
  'device.cpp',
  'dtype.cpp',
  'host_reader.cpp',
  'kernels.cu',
  'memory_watch.cpp',
  'npy.cpp',
  'npy_header.cpp',
  'number.cpp',
  'nvml.cpp',
  'output_file.cpp',
  'print.cpp',
  'scan.cpp',
  'scratch.cpp',
  'stall.cu',
  'summary.cpp',
  'tensor_view.cpp',
  'text.cpp',
  # The host must judge a pair at the edge of the tolerance as the device does.
  cpp_args: '-ffp-contract=off',
  cuda_args: gencode_args,
  dependencies: [logitkit_headers_dep, diagnostics_system_deps],
  kwargs: library_settings,
)

logitkit_diagnostics_dep = declare_dependency(
  link_with: logitkit_diagnostics_lib,
  dependencies: [logitkit_headers_dep, diagnostics_system_deps],
)
meson.override_dependency('logitkit-diagnostics', logitkit_diagnostics_dep)
