project(
  'logitkit',
  'cpp',
  'cuda',
  version: '0.1.0',
  meson_version: '>=1.7',
  default_options: [
    'buildtype=release',
    'b_ndebug=if-release',
    'cpp_std=c++20',
    'cuda_std=c++20',
    # Level 3 would pass -Wpedantic through nvcc, whose generated code cannot meet it.
    'warning_level=2',
    'pkgconfig.relocatable=true',
  ],
)

add_project_arguments('-Wpedantic', '-Wshadow', language: 'cpp')
if get_option('werror')
  add_project_arguments('-Werror=all-warnings', language: 'cuda')
endif

gencode = {}
foreach option : ['gpu_targets', 'test_gpu_targets']
  args = []
  foreach target : get_option(option)
    parts = target.split('_')
    if parts.length() != 2 or parts[0] not in ['sm', 'compute'] or parts[1].version_compare('<80')
      error(f'@option@ takes sm_X and compute_X with X from 80, not "@target@"')
    endif
    args += '-gencode=arch=compute_@0@,code=@1@'.format(parts[1], target)
  endforeach
  gencode += {option: args}
endforeach
gencode_args = gencode['gpu_targets']
if gencode_args.length() == 0
  error('gpu_targets is empty')
endif
test_gencode_args = gencode['test_gpu_targets'].length() > 0 ? gencode['test_gpu_targets'] : gencode_args
# Only for linking: each target chooses what it compiles to.
add_project_link_arguments(gencode_args, language: 'cuda')

fs = import('fs')
nvcc = meson.get_compiler('cuda')
oldest_cuda = '12.9'
if nvcc.version().version_compare('<' + oldest_cuda)
  error(f'logitkit needs CUDA @oldest_cuda@ or later, and nvcc is ' + nvcc.version())
endif

# nvcc says where its toolkit is, even from behind a wrapper. It prints a setting again when it changes.
nvcc_settings = run_command(nvcc.cmd_array(), '--dryrun', '-E', '-x', 'cu', '/dev/null', check: true).stderr()
cuda_root = fs.parent(nvcc_settings.split('_HERE_=')[-1].splitlines()[0])
cuda_target = nvcc_settings.split('_TARGET_DIR_=')[-1].splitlines()[0]
cuda_dep = dependency('cuda', modules: ['cudart_static'], include_type: 'system')

logitkit_headers_dep = declare_dependency(
  include_directories: include_directories('include', 'detail'),
  dependencies: cuda_dep,
)
meson.override_dependency('logitkit-headers', logitkit_headers_dep)

# A parent project builds only the libraries that it links, and installs none. Its debug build would compile the
# kernels with -G.
library_settings = {
  'build_by_default': not meson.is_subproject(),
  'install': not meson.is_subproject(),
  'override_options': meson.is_subproject() ? ['debug=false', 'optimization=3', 'b_ndebug=true'] : [],
}

subdir('detail/reference')

logitkit_sources = reference_sources + files(
  'detail/admission.cu',
  'detail/best_beams.cu',
  'detail/random.cu',
)

dtypes = get_option('dtypes')
if dtypes.length() == 0
  error('dtypes is empty')
endif

# By dtype, so that a program can ask for only those it uses.
kernel_source = {}
all_kernel_sources = []
dtype_args = []
foreach dtype : dtypes
  dtype_args += '-DLOGITKIT_HAS_' + dtype.to_upper()
  kernel_source += {dtype: files(f'detail/sample_@dtype@.cu')}
  all_kernel_sources += kernel_source[dtype] + files(f'detail/drafts_and_beams_@dtype@.cu', f'detail/shards_@dtype@.cu')
endforeach

subdir('detail/serving')

logitkit_lib = static_library(
  'logitkit',
  logitkit_sources,
  sampler_sources,
  all_kernel_sources,
  cuda_args: gencode_args,
  dependencies: logitkit_headers_dep,
  kwargs: library_settings,
)

logitkit_dep = declare_dependency(
  link_with: logitkit_lib,
  compile_args: dtype_args,
  dependencies: logitkit_headers_dep,
  variables: {'dtypes': ' '.join(dtypes)},
)
meson.override_dependency('logitkit', logitkit_dep)

subdir('detail/diagnostics')
subdir('detail/c')
if not meson.is_subproject()
  subdir('detail/package')
endif

# Only <logitkit/nccl.hpp> needs it, so no library links it.
nccl_dep = meson.get_compiler('cpp').find_library(
  'nccl',
  dirs: cuda_root / cuda_target / 'lib',
  has_headers: 'nccl.h',
  header_dependencies: cuda_dep,
  required: false,
)

examples_option = get_option('examples').disable_auto_if(meson.is_subproject())
tests_option = get_option('tests').disable_auto_if(meson.is_subproject())
benchmarks_option = get_option('benchmarks').disable_auto_if(meson.is_subproject())

# Two parts need CLI11, and the stricter of their options decides whether it is required.
cli11_option = examples_option.enabled() or benchmarks_option.disabled() ? examples_option : benchmarks_option
cli11_dep = dependency('CLI11', required: cli11_option, include_type: 'system')
catch2_dep = dependency('catch2-with-main', version: '>=3', required: tests_option, include_type: 'system')

# A part that calls kernels which `dtypes` leaves out is left out too, and the summary says so.
every_dtype = ['bf16', 'e4m3', 'e5m2', 'f16', 'f32']
has_dtypes_for = {}
foreach part, needs : {
  'examples': [examples_option, ['f32']],
  'examples/sample_npy': [examples_option, ['f16', 'f32']],
  'test': [tests_option, every_dtype],
  'test/bench': [benchmarks_option, every_dtype],
  'test/cli': [tests_option, ['f16', 'f32']],
  'test/serving': [tests_option, ['bf16', 'f16', 'f32']],
}
  missing = []
  foreach dtype : needs[1]
    missing += dtype in dtypes ? [] : [dtype]
  endforeach
  has_dtypes_for += {part: missing.length() == 0}
  if needs[0].allowed() and missing.length() > 0
    summary(part, missing, list_sep: ', ', section: 'Left out for want of these dtypes')
  endif
endforeach

if examples_option.allowed()
  subdir('examples')
  subdir('examples/shards')
endif
if tests_option.allowed()
  python = find_program('python3')
  has_pytest = run_command(python, '-c', 'import numpy, pytest', check: false).returncode() == 0
  pytest_args = ['-m', 'pytest', '--quiet', '-p', 'no:cacheprovider']
  if not has_pytest
    message('The tests of the examples and the manual are left out: they need numpy and pytest')
  endif
  if not meson.is_subproject()
    add_test_setup('tidy_tap', exe_wrapper: find_program('.tools/tidy_tap'), is_default: true)
    # Meson takes only one wrapper, so --gdb and --wrapper need this setup.
    add_test_setup('bare')
  endif
  subdir('test/headers')
  subdir('test/pytorch')
  if catch2_dep.found()
    subdir('test/docs')
    subdir('test/diagnostics')
    if has_dtypes_for['test/serving']
      subdir('test/serving')
    endif
    subdir('test/c')
    if has_dtypes_for['test']
      subdir('test')
    endif
  endif
  if examples_option.allowed() and has_pytest and has_dtypes_for['test/cli']
    subdir('test/cli')
  endif
endif
if benchmarks_option.allowed() and cli11_dep.found() and has_dtypes_for['test/bench']
  subdir('test/bench')
endif
