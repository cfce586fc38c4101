# What `meson install` puts beside the libraries. No file names the prefix, so it can be moved.
foreach root : ['include', 'detail']
  install_subdir(meson.project_source_root() / root / 'logitkit', install_dir: get_option('includedir'))
endforeach

# The flags are spelled out: from a dependency, Meson would write the toolkit's path into each one.
pkgconfig = import('pkgconfig')
pkgconfig.generate(
  name: 'logitkit-headers',
  description: 'The headers of logitkit, and the static CUDA runtime',
  variables: {'cuda_root': cuda_root},
  extra_cflags: '-I${cuda_root}' / cuda_target / 'include',
  libraries: ['-L${cuda_root}' / cuda_target / 'lib', '-lcudart_static', '-ldl', '-lpthread', '-lrt'],
)
pkgconfig.generate(
  name: 'logitkit',
  description: 'Turns logits into tokens on the GPU',
  requires: 'logitkit-headers',
  variables: {'dtypes': ','.join(dtypes)},
  extra_cflags: dtype_args,
  libraries: ['-L${libdir}', '-llogitkit'],
)
pkgconfig.generate(
  name: 'logitkit-diagnostics',
  description: 'Finds a bad value, a wrong kernel or a leak on the GPU',
  requires: 'logitkit-headers',
  libraries: ['-L${libdir}', '-llogitkit-diagnostics'],
)

cmake_dir = get_option('prefix') / get_option('libdir') / 'cmake' / 'logitkit'
cuda_version = nvcc.version().split('.')
cmake_values = {
  'VERSION': meson.project_version(),
  'INCLUDEDIR': fs.relative_to(get_option('prefix') / get_option('includedir'), cmake_dir),
  'DTYPES': ';'.join(dtypes),
  'DEFINITIONS': ';'.join(dtype_args).replace('-D', ''),
  'CUDA_MAJOR': cuda_version[0],
  'CUDA_MINOR': cuda_version[1],
}
foreach name : ['logitkit-config.cmake', 'logitkit-config-version.cmake']
  configure_file(
    input: name + '.in',
    output: name,
    format: 'cmake@',
    configuration: cmake_values,
    install_dir: cmake_dir,
    install_tag: 'devel',
  )
endforeach
