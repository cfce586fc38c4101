# Compiles each public header alone. They are found at every configure, which `./dev test` always does.
public_headers = run_command(
  python,
  '-c', 'import glob, os, sys; os.chdir(sys.argv[1]); print(*sorted(glob.glob("**/*.*", recursive=True)))',
  meson.project_source_root() / 'include' / 'logitkit',
  check: true,
).stdout().split()

header_sources = []
foreach header : public_headers
  header_sources += configure_file(
    input: 'alone.in',
    output: header.underscorify() + (header.endswith('.cuh') ? '.cu' : '.cpp'),
    configuration: {'HEADER': header},
  )
endforeach

static_library('headers_alone', header_sources, cuda_args: '-arch=sm_90', dependencies: logitkit_headers_dep)
