sample_c_exe = executable(
  'sample_c',
  '../../examples/c/sample.c',
  c_args: ['-Wpedantic', '-Wshadow'],
  override_options: ['c_std=c99'],
  dependencies: [logitkit_c_dep, cuda_dep],
)

# For each program: its sources, their flags, and what it links.
c_tests = {
  # Its own copy of the C layer, which is told that only f32 was built.
  'c_dtypes': [['dtypes_test.cpp', logitkit_c_sources], ['-DLOGITKIT_HAS_F32'], [c_reference_lib]],
}
if dtypes.length() == every_dtype.length()
  same_bits = ['../support/backend.cpp', '../support/memory.cpp', 'same_bits_test.cpp']
  c_tests += {
    'c': [[same_bits, 'refusals_test.cpp'], [], [logitkit_c_lib, logitkit_lib]],
    'c_on_reference': [same_bits, ['-DLOGITKIT_TEST_ON_REFERENCE'], [logitkit_c_on_reference_lib, c_reference_lib]],
  }
endif
foreach name, parts : c_tests
  test(
    name,
    executable(
      name + '_tests',
      parts[0],
      cpp_args: parts[1],
      link_with: parts[2],
      include_directories: '..',
      dependencies: [logitkit_headers_dep, catch2_dep],
      link_language: 'cpp',
    ),
    protocol: 'tap',
    args: ['-r', 'tap', '--allow-running-no-tests'],
  )
endforeach

if 'f32' in dtypes and has_pytest
  test(
    'c_library',
    python,
    args: pytest_args + meson.current_source_dir(),
    env: {
      'LOGITKIT_C_LIBRARY': logitkit_c_lib.full_path(),
      'LOGITKIT_C_ON_REFERENCE': logitkit_c_on_reference_lib.full_path(),
      'LOGITKIT_C_EXAMPLE': sample_c_exe.full_path(),
    },
    depends: [logitkit_c_lib, logitkit_c_on_reference_lib, sample_c_exe],
    suite: 'pytest',
  )
endif
