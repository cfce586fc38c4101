# Compiles each public header alone. They are found at every configure, which `./dev test` always does.
public_headers = run_command(
  python,
  '-c', 'import glob, os, sys; os.chdir(sys.argv[1]); print(*sorted(glob.glob("**/*.*", recursive=True)))',
  meson.project_source_root() / 'include' / 'logitkit',
  check: true,
).stdout().split()

# A C header must also be C++.
source_suffixes = {'cuh': ['cu'], 'hpp': ['cpp'], 'h': ['c', 'cpp']}
add_languages('c', native: false)

header_sources = []
foreach header : public_headers
  if header == 'nccl.hpp' and not nccl_dep.found()
    continue
  endif
  foreach suffix : source_suffixes[header.split('.')[-1]]
    header_sources += configure_file(
      input: 'alone.in',
      output: header.underscorify() + '.' + suffix,
      configuration: {'HEADER': header},
    )
  endforeach
endforeach

static_library(
  'headers_alone',
  header_sources,
  c_args: '-Wpedantic',
  cuda_args: '-arch=sm_90',
  dependencies: [logitkit_headers_dep, nccl_dep],
  override_options: 'c_std=c99',
)
