# What the tests of the diagnostics need a process of their own for.
drivers = [
  executable(
    'tensor_driver',
    'tensor_driver.cpp',
    include_directories: '../../examples',
    dependencies: logitkit_diagnostics_dep,
    link_language: 'cpp',
  ),
  executable(
    'launch_driver',
    'launch_driver.cpp',
    include_directories: ['..', '../../examples'],
    dependencies: [logitkit_dep, logitkit_diagnostics_dep],
    link_language: 'cpp',
  ),
]
test(
  'cli',
  python,
  args: pytest_args + meson.current_source_dir(),
  env: {'LOGITKIT_EXAMPLES': meson.project_build_root() / 'examples'},
  depends: [drivers, sample_exe, quickstart_exe, score_exe, find_faults_exe, custom_example_exes],
  suite: 'pytest',
  timeout: 600,
)
