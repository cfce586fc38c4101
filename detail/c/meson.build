logitkit_c_sources = files('arguments.cpp', 'calls.cpp')
logitkit_c_exports = files('exports.map')
logitkit_c_link_args = ['-Wl,--version-script=' + meson.current_source_dir() / 'exports.map']

logitkit_c_lib = shared_library(
  'logitkit-c',
  logitkit_c_sources,
  dependencies: logitkit_dep,
  link_args: logitkit_c_link_args,
  link_depends: logitkit_c_exports,
  link_language: 'cpp',
  version: meson.project_version(),
  # It changes only if a struct or a function changes in some other way than by growing.
  soversion: '0',
  kwargs: library_settings,
)
# A name for ninja that has no version in it.
alias_target('c-library', logitkit_c_lib)

logitkit_c_dep = declare_dependency(link_with: logitkit_c_lib, include_directories: '../../include')
meson.override_dependency('logitkit-c', logitkit_c_dep)

# Not generated from the target, whose private dependencies would put this machine's toolkit in the file.
if library_settings['install']
  import('pkgconfig').generate(
    name: 'logitkit-c',
    description: 'The C interface of logitkit, which turns logits into tokens on the GPU',
    libraries: ['-L${libdir}', '-llogitkit-c'],
  )
endif
