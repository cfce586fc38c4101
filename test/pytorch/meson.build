# The C library with the CPU reference in place of the kernels. test/c links it too.
c_reference_lib = static_library(
  'c_reference',
  '../c/on_the_reference.cpp',
  objects: logitkit_lib.extract_objects(reference_sources),
  dependencies: logitkit_headers_dep,
)
logitkit_c_on_reference_lib = shared_library(
  'logitkit-c-on-reference',
  objects: logitkit_c_lib.extract_objects(logitkit_c_sources),
  link_with: c_reference_lib,
  dependencies: logitkit_headers_dep,
  link_args: logitkit_c_link_args,
  link_depends: logitkit_c_exports,
  link_language: 'cpp',
)

has_modules = 'import importlib.util, sys; sys.exit(not all(map(importlib.util.find_spec, sys.argv[1:])))'
if dtypes.length() < every_dtype.length()
  message('The tests of the PyTorch module are left out: they need every dtype')
elif run_command(python, '-c', has_modules, 'pytest', 'setuptools', 'torch', 'transformers', 'xgrammar', check: false).returncode() != 0
  message('The tests of the PyTorch module are left out: they need pytest, setuptools, torch, transformers and xgrammar')
else
  # setuptools knows whether it is up to date, and puts it in the package as pip's editable install would.
  torch_extension = custom_target(
    output: 'extension.log',
    command: [
      'env', '-C', meson.project_source_root() / 'examples' / 'pytorch',
      python, 'setup.py', 'build_ext', '--inplace',
    ],
    capture: true,
    build_always_stale: true,
    build_by_default: false,
  )
  test(
    'pytorch',
    python,
    args: pytest_args + meson.current_source_dir(),
    env: {
      'LOGITKIT_C_LIBRARY': logitkit_c_lib.full_path(),
      'LOGITKIT_C_ON_REFERENCE': logitkit_c_on_reference_lib.full_path(),
    },
    depends: [logitkit_c_lib, logitkit_c_on_reference_lib, torch_extension],
    suite: ['pytest', 'pytorch'],
    timeout: 1200,
  )
endif
